//! Draws the README's picture, from the screen of the real Claude Code after an absence.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::brief::state_is;
use crate::hosts::{GATE, Terminal, bash, machine};
use crate::model::{Step, say};
use crate::support::{has, until};

const COLUMNS: usize = 100;
/// The size of one character, in pixels.
const CELL_WIDTH: f64 = 8.4;
const CELL_HEIGHT: usize = 19;
const MARGIN: usize = 16;
const PLAIN: &str = "#e0e0e0";

#[test]
#[ignore = "it rewrites docs/picture.svg"]
fn picture() {
    let machine = machine(&[]);
    let start = |folder: &str, branch: &str, ending: Step| {
        machine.repository(folder, branch);
        machine.write(&format!("{folder}/gate"), GATE);
        let (terminal, model) = Terminal::claude(&machine, folder, &["--allowedTools", "Bash(sh gate)"]);
        model.script([bash("sh gate"), ending]);
        terminal.enter("get on with it");
        until("the step starts", || machine.path(folder).join("started").exists());
        terminal
    };
    let question = "The new column is ready. There are two ways to fill it:\n\n\
        1. **In batches**, overnight, with no downtime.\n2. **In one transaction**, which locks the table for a minute.\n\n\
        Which approach?\n\nPut off: the production migration";
    let report = "Dark mode is in. All 42 tests pass.\n\nDecided: follow the system theme by default";
    let _sessions = [
        start("api", "migrate", say(question)),
        start("docs", "rewrite", bash("git push origin rewrite")),
        start("web", "dark-mode", say(report)),
    ];
    let (own, model) = Terminal::claude(&machine, "proj", &[]);
    own.tmux(&["resize-window", "-x", &COLUMNS.to_string()]);
    // An absence starts at a whole second, and the prompts must come before it.
    std::thread::sleep(std::time::Duration::from_secs(1));
    machine.run(&["afk", "dinner"]).ok();
    for (folder, state) in [("api", "finished"), ("docs", "dialog"), ("web", "finished")] {
        machine.write(&format!("{folder}/go"), "");
        state_is(&machine, folder, state, true);
    }
    model.script([say("Welcome back.")]);
    own.enter("/back");
    own.shows("Welcome back.");
    has(&own.shows("○ present"), &["Needs you", "Which approach?", "git push", "Finished", "Dark mode is in."]);
    until("the turn is over", || !own.screen().contains("esc to interrupt"));

    let svg = svg(&wanted_rows(&own.tmux(&["capture-pane", "-p", "-e"])));
    assert!(!svg.contains(machine.root.to_str().unwrap()), "the picture shows a scratch path");
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/picture.svg"), svg).unwrap();
}

/// Some characters in one colour.
struct Run {
    text: String,
    colour: String,
}

/// The rows from the typed command to the line under the prompt, with no two blank rows together.
fn wanted_rows(screen: &str) -> Vec<Vec<Run>> {
    let mut colour = PLAIN.to_owned();
    let mut rows: Vec<_> = screen.lines().map(|line| runs(line, &mut colour)).collect();
    let text = |row: &Vec<Run>| row.iter().map(|run| run.text.as_str()).collect::<String>();
    rows.truncate(rows.iter().rposition(|row| text(row).starts_with("───")).unwrap() + 1);
    rows.drain(..rows.iter().position(|row| text(row).contains("back")).unwrap());
    rows.dedup_by(|row, above| text(row).trim().is_empty() && text(above).trim().is_empty());
    rows
}

/// Splits a line at its escape sequences, of which only those that set the text's colour count.
fn runs(line: &str, colour: &mut String) -> Vec<Run> {
    let mut runs = Vec::new();
    for (index, piece) in line.split("\x1b[").enumerate() {
        let (codes, text) = if index == 0 { ("", piece) } else { piece.split_once('m').unwrap() };
        let codes: Vec<u8> = codes.split(';').filter_map(|code| code.parse().ok()).collect();
        match codes[..] {
            [0 | 39, ..] => *colour = PLAIN.into(),
            [38, 2, red, green, blue] => *colour = format!("#{red:02x}{green:02x}{blue:02x}"),
            [38, 5, grey @ 232..=255] => *colour = format!("#{0:02x}{0:02x}{0:02x}", 8 + (grey - 232) * 10),
            [38, 5, cube @ 16..=231] => {
                let level = |place: u8| [0, 95, 135, 175, 215, 255][usize::from((cube - 16) / place % 6)];
                *colour = format!("#{:02x}{:02x}{:02x}", level(36), level(6), level(1));
            }
            _ => {}
        }
        runs.push(Run { text: text.into(), colour: colour.clone() });
    }
    runs
}

fn svg(rows: &[Vec<Run>]) -> String {
    let width = (COLUMNS as f64 * CELL_WIDTH) as usize + 2 * MARGIN;
    let height = rows.len() * CELL_HEIGHT + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" xml:space=\"preserve\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"14\">\n\
         <title>Claude Code after /back: the brief, and the presence switch under it</title>\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"#1b1b1f\"/>\n"
    );
    for (index, row) in rows.iter().enumerate() {
        let y = MARGIN + index * CELL_HEIGHT + 14;
        let mut column = 0;
        for Run { text, colour } in row {
            // Each run is placed and stretched by itself, so that the columns line up in any font.
            let shown = text.trim();
            let indent = text.width() - text.trim_start().width();
            let x = MARGIN as f64 + (column + indent) as f64 * CELL_WIDTH;
            let length = shown.width() as f64 * CELL_WIDTH;
            // Few fonts have the corner that Claude Code draws.
            let escaped = shown.replace('⎿', "└").replace('&', "&amp;").replace('<', "&lt;");
            if !shown.is_empty() {
                writeln!(
                    svg,
                    "<text x=\"{x:.1}\" y=\"{y}\" textLength=\"{length:.1}\" fill=\"{colour}\">{escaped}</text>"
                )
                .unwrap();
            }
            column += text.width();
        }
    }
    svg + "</svg>\n"
}
