//! `back` and `brief`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::records::Dialect::{self, Claude, Codex};
use crate::support::turns::{DURING, EARLIER, Sessions, Turns};
use crate::support::{SINCE, Scratch, has, run};

pub const DECLINED: &str = "afkswitch declined this dialog because the human is away. Do not retry it or work around it. \
    Put this step off, say so on a line that starts with Put off:, and go on with the rest";

/// What a command prints, without its first line, which has the time.
pub fn page(machine: &Sessions, arguments: &[&str]) -> String {
    let printed = machine.scratch.run(arguments).ok();
    machine.scratch.without_root(printed.split_once('\n').unwrap().1)
}

#[test]
fn the_whole_absence_is_grouped_by_what_it_needs() {
    for (host, resume) in [(Claude, "claude --resume"), (Codex, "codex resume")] {
        let (mut machine, new) = (Sessions::away(), Turns::new(host));
        let long = "The migration ran on every shard without trouble. ".repeat(9);
        machine.add("approval", "waiting", new.clone().turn("Earlier.").prompt("go").run("1", "cat <<E\nx\nE"));
        machine.add("choice", "idle", new.clone().turn("Two ways. Which do you want?\n\n1. Keep\n2. Drop"));
        machine.add("long", "idle", new.clone().turn(&format!("{long}Should I drop the old table?")));
        machine.add("owed", "idle", new.clone().turn("Fixed.\n\n**Put off, needs you**\n- the deploy\n- the push"));
        machine.add("credit", "idle", new.clone().prompt("go").fail("Credit balance is too low"));
        machine.add("crashed", "ended", new.clone().prompt("go").run("1", "cargo test"));
        machine.add("exited", "ended", new.clone().turn(&format!("Decided: use SQLite\n{long}")).exit());
        machine.add("works", "busy", new.clone().prompt("go").run("1", "make").result("1", "", false));
        machine.add("idle-all-night", "idle", new.clone().at(EARLIER).turn("Decided: long ago\nShall I?"));
        machine.add("closed-at-night", "ended", new.clone().at(EARLIER).turn("Done.").exit());
        machine.add("crashed-before", "ended", new.at(EARLIER).prompt("go").run("1", "make"));
        let pages = ["brief", "back", "brief"].map(|command| page(&machine, &[command]).replace(resume, "RESUME"));
        assert!(pages.iter().all(|page| *page == pages[0]), "{pages:#?}");
        insta::allow_duplicates! {
            assert_snapshot!(pages[0], @r#"
            Needs you
              approval (main)  waiting: permission prompt: cat <<E
                | x
                | E
                You said: go
                You said: go
              choice (main)  asks "Which do you want?"
                1. Keep
                2. Drop
                You said: go
              long (main)  asks "Should I drop the old table?"
                | The migration ran on every shard without trouble. The migration ran on every shard without trouble.
                You said: go
              owed (main)  "Fixed."
                You said: go
                Put off: the deploy
                Put off: the push
            Failed
              crashed (main)  died in mid-turn, at: cargo test
                You said: go
                Resume: cd /crashed && RESUME crashed
              credit (main)  failed: Credit balance is too low
                You said: go
            Finished
              exited (main)  "The migration ran on every shard without trouble. The migration ran on every shard without trouble. …"
                You said: go
                Decided: use SQLite
                Resume: cd /exited && RESUME exited
            Still running
              works (main)  working: make
                You said: go
            "#);
        }
        has(&page(&machine, &["brief", "--full"]), &[&format!("{long}Should I"), long.trim()]);
        let rows = machine.fields("brief", &["group", "decided", "put_off"]);
        assert_eq!(
            [&rows["owed"], &rows["exited"]],
            [&json!(["needs_you", [], ["the deploy", "the push"]]), &json!(["finished", ["use SQLite"], []])]
        );
        assert_eq!([&rows["credit"][0], &rows["works"][0]], ["failed", "running"]);
    }
}

#[test]
fn decisions_come_from_the_models_own_words_however_far_back() {
    for host in Dialect::BOTH {
        let mut machine = Sessions::away();
        let mut turns =
            Turns::new(host).at(EARLIER).turn("Decided: before").at(DURING).prompt("Decided: by the prompt");
        turns = turns.say("Decided: first\nPut off: the deploy").raw(&host.hook_context("Decided: by a hook", DURING));
        for (n, length) in [70_000, 5 << 20, 10, 300_000].into_iter().enumerate() {
            let output = format!("Decided: by a tool\n{DECLINED}{}", "x".repeat(length));
            turns = turns.run(&n.to_string(), "echo Decided: in a command").result(&n.to_string(), &output, true);
        }
        machine.add("a", "idle", turns.say("## Decided\n- second\n- first").over());
        machine.add_subagent("a", "sub", Turns::new(host).turn("Decided: by a subagent"));
        let expected = json!({"a": [["first", "second"], ["the deploy"], []]});
        assert_eq!(machine.fields("brief", &["decided", "put_off", "declined"]), expected);
    }
}

#[test]
fn a_question_is_found_before_any_number_of_decisions() {
    let (mut machine, choices) = (Sessions::away(), "Decided: to keep the old name for now.\n".repeat(9));
    machine.add("a", "idle", Turns::new(Claude).turn(&format!("Done. Shall I push?\n\n{choices}")));
    assert_snapshot!(page(&machine, &["back"]), @r#"
    Needs you
      a (main)  asks "Shall I push?"
        You said: go
        Decided: to keep the old name for now.
    "#);
}

#[test]
fn a_question_outlasts_the_turns_that_no_human_began() {
    let woken = |turns: Turns, origin: &str| turns.woken(origin, "news");
    let (mut machine, asked) = (Sessions::away(), Turns::new(Claude).turn("Done. Drop the old table?"));
    let built = woken(asked.clone(), "task_notification").say("The build finished.").over();
    machine.add("a", "idle", woken(built.clone(), "peer").say("Noted.").over());
    machine.add("typed", "idle", built.turn("Dropped."));
    let woken_by_phone =
        woken(asked, "task_notification").run("1", "afkswitch msg wait --timeout 0").result("1", "no", false);
    machine.add("phone", "idle", woken_by_phone.say("Kept.").over());
    assert_snapshot!(page(&machine, &["back"]), @r#"
    Needs you
      a (main)  asks "Drop the old table?"
        You said: go
    Finished
      phone (main)  "Kept."
        You said: go
      typed (main)  "Dropped."
        You said: go
        You said: go
    "#);
    assert_eq!(machine.scratch.run(&["brief", "--json"]).json()["sessions"][0]["asked_earlier"], "Drop the old table?");
}

#[test]
fn a_dialog_for_an_mcp_tool_shows_what_it_would_do() {
    let (mut machine, input) = (Sessions::away(), json!({"query": "DROP TABLE users", "db": "prod"}));
    machine.add("a", "waiting", Turns::new(Claude).prompt("go").call("1", "mcp__db__run", input.clone()));
    has(&page(&machine, &["back"]), &[&format!("mcp__db__run {input}")]);
}

#[test]
fn a_declined_dialog_needs_the_human() {
    for host in Dialect::BOTH {
        let (mut machine, began) = (Sessions::away(), Turns::new(host).prompt("go"));
        let wrapped = format!(r#"exec_command failed: CreateProcess {{ message: "Rejected(\"{DECLINED}\")" }}"#);
        let refusal = if host == Claude { DECLINED } else { &wrapped };
        let far =
            began.clone().run("call-1", "git push").run("call-2", "ls").result("call-2", &"x".repeat(200_000), false);
        machine.add("a", "idle", far.result("call-1", refusal, true).say("Done.").over());
        machine.add_subagent("a", "sub", began.run("call-3", "npm publish").result("call-3", refusal, true).over());
        assert_eq!(
            page(&machine, &["back"]),
            "Needs you\n  a (main)  \"Done.\"\n    You said: go\n    Declined: git push\n    Declined: npm publish\n"
        );
    }
}

#[test]
fn the_last_absence_is_shown_as_it_was() {
    let mut machine = Sessions::away();
    machine.add("a", "idle", Turns::new(Claude).turn("Decided: at night\nDone."));
    assert_eq!(machine.scratch.run(&["brief", "--json"]).json()["until"], json!(null));
    let returned = machine.scratch.run(&["back", "--json"]).json();
    let later = Turns::new(Claude).at("2999-01-01T00:00:00Z");
    machine.append("a", later.clone().turn("Decided: by day\nShall I?"));
    machine.add("new", "busy", later.prompt("go").run("1", "make"));
    assert_eq!(machine.scratch.run(&["back"]).ok(), "Back. You were not marked away.\n");
    let brief = machine.scratch.run(&["brief", "--json"]).json();
    assert_eq!([&brief["since"], &brief["until"]], [&json!(SINCE), &returned["since"]]);
    assert_eq!(
        page(&machine, &["brief"]),
        "Finished\n  a (main)  \"Done.\"\n    You said: go\n    Decided: at night\n"
    );
}

#[test]
fn with_no_absence_on_record_it_says_so() {
    let scratch = Scratch::new();
    has(&scratch.run(&["brief"]).ok(), &["No absence is on record"]);
    scratch.run(&["afk"]).ok();
    scratch.run(&["back"]).ok();
    has(&scratch.run(&["brief"]).ok(), &["You were away", "No session has anything to report."]);
    // As when another program ends a later absence.
    scratch.set_state("available", None, 4);
    let brief = scratch.run(&["brief", "--json"]).json();
    assert_eq!([&brief["since"], &brief["sessions"]], [&json!(null), &json!([])]);
}

#[test]
fn a_death_in_the_step_that_was_under_way_at_departure_is_reported() {
    for host in Dialect::BOTH {
        let mut machine = Sessions::away();
        machine.scratch.run(&["back"]).ok();
        machine.add("a", "busy", Turns::new(host).prompt("go").run("1", "make"));
        let transcript = std::fs::File::open(machine.scratch.path(&Sessions::file(host, "a"))).unwrap();
        transcript.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(600)).unwrap();
        machine.scratch.run(&["afk"]).ok();
        machine.kill_all();
        has(&page(&machine, &["back"]), &["Failed\n  a (main)  died in mid-turn, at: make"]);
    }
}

#[test]
fn ten_sessions_fit_a_screen_and_only_history_gives_way() {
    let mut machine = Sessions::away();
    let decisions: String = (1..=20).map(|n| format!("Decided: choice {n}\n")).collect();
    let owed = format!("the {}deploy", "very ".repeat(40));
    for n in 0..10 {
        let more = if n == 0 { format!("Put off: {owed}") } else { "Words go on. ".repeat(50) };
        machine.add(
            &format!("s{n}"),
            if n < 5 { "idle" } else { "ended" },
            Turns::new(Claude).turn(&(decisions.clone() + &more)),
        );
    }
    let brief = page(&machine, &["brief"]);
    assert!(brief.lines().count() <= 36 && brief.matches(" (main)  ").count() == 10, "{brief}");
    has(&brief, &["earlier lines)", &owed, "`afkswitch brief --full` shows every line."]);
    assert_eq!(page(&machine, &["brief", "--full"]).matches("\n    Decided: ").count(), 200);
}

#[test]
#[cfg_attr(windows, ignore = "it expects the paths and errors of Unix")]
fn a_bad_transcript_affects_only_its_own_row_and_back_still_saves() {
    let mut machine = Sessions::away();
    machine.add("good", "idle", Turns::new(Claude).turn("Done.").raw("\0\0\n[]\n{\"type\":\"assist"));
    machine.add("folder", "idle", Turns::new(Claude));
    machine.add("unknown", "idle", Turns::new(Claude).raw("{\"kind\":\"new\"}\n"));
    machine.scratch.write(&Sessions::file(Codex, "junk"), b"\xff\xfe");
    let folder = machine.scratch.path(&Sessions::file(Claude, "folder"));
    std::fs::remove_file(&folder).and_then(|()| std::fs::create_dir(&folder)).unwrap();
    machine.scratch.write("home/.afkswitch/absence.json/in-the-way", "");
    let expected = "Finished\n  folder (main)  its transcript cannot be read: it is not a regular file\n  good (main)  \"Done.\"\n    You said: go\n";
    assert_eq!(page(&machine, &["back"]), expected);
    assert_eq!(machine.scratch.state()["status"], "available");
}

#[test]
fn words_stay_text_and_go_to_the_human_alone() {
    let mut machine = Sessions::away();
    let words = "Dark \x1b[2Jmode\x07.\nPut off: a\u{202e}b\nShall I?\r\n- yes\rFailed\n  api  died";
    machine.add("web", "idle", Turns::new(Claude).turn(words));
    machine.add("own", "busy", Turns::new(Claude).turn("On the screen."));
    assert_eq!(machine.fields("brief", &["last_message"])["web"][0], words);
    let reply = machine.scratch.slash("back", "");
    let brief = "Needs you\n  web (main)  asks \"Shall I?\"\n    - yes\n    You said: go\n    Put off: ab";
    assert_eq!(reply.message.split_once('\n').unwrap().1, brief);
    assert!(!reply.context.contains("Shall I") && !page(&machine, &["brief", "--full"]).contains(['\x1b', '\x07']));
}

#[test]
fn the_session_that_asks_is_shown_for_what_it_decided() {
    let mut machine = Sessions::away();
    machine.add("own", "busy", Turns::new(Claude).turn("Decided: tabs\nDone.").prompt("/back"));
    has(
        &machine.scratch.slash("back", "").message,
        &["Finished\n  own (main)  \"Done.\"\n    You said: go\n    Decided: tabs"],
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_resume_command_runs_nothing_else() {
    let (mut machine, killed) = (Sessions::away(), Turns::new(Claude).prompt("go"));
    let folder = "it's $(touch pwned) `touch pwned`";
    machine.add_in(folder, "a", "ended", killed.clone());
    machine.add_in("proj", "--help;touch pwned", "ended", killed);
    let rows = machine.fields("brief", &["resume"]);
    assert_eq!(rows["--help;touch pwned"], json!([null]));
    machine.scratch.script("claude", r#"echo "$PWD $*""#);
    let ran = run(&mut machine.scratch.program("/bin/sh", &["-c", rows["a"][0].as_str().unwrap()]), "");
    assert_eq!(ran.ok(), format!("{} --resume a\n", machine.scratch.text_path(folder)));
}
