//! States that only the real hosts' own records show: approvals in scripts, plans, edits, subagents and limits.

use std::time::Duration;

use serde_json::{Value, json};

use crate::brief::{row_when, state_is};
use crate::hosts::{CODEX_READY, Claude, Codex, GATE, Terminal, bash, machine};
use crate::model::{Model, Step, say};
use crate::support::{Scratch, has, http, until};

/// Codex in a terminal in `proj`, while the human is away. The scratch HOME is in /tmp, so that is not writable.
fn open_codex<'a>(machine: &'a Scratch, settings: &str) -> (Terminal<'a>, Model) {
    machine.run(&["afk"]).ok();
    let model = Codex::new(machine).model;
    let config = machine.read("home/.codex/config.toml");
    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", machine.text_path("proj"));
    let config = format!("{settings}\nsandbox_workspace_write.exclude_slash_tmp = true\n{config}{trusted}");
    machine.write("home/.codex/config.toml", config);
    let terminal = Terminal::open(machine, "proj", &["codex", "--no-daemon", "--dangerously-bypass-hook-trust"]);
    terminal.shows(CODEX_READY);
    (terminal, model)
}

fn escalated(command: &str) -> String {
    let input = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"});
    format!("text(await tools.exec_command({input}));")
}

#[test]
fn codex_approvals_are_seen_wherever_in_a_script_they_are() {
    let machine = machine(&["--host", "codex"]);
    let (terminal, model) = open_codex(&machine, "");
    let yields_soon = "// @exec: {\"yield_time_ms\": 1000}\n";
    let patch = json!(format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch", machine.text_path("home/new")));
    let hidden = "const permissions = 'require_' + 'escalated';\n\
        await tools.exec_command({cmd: 'touch hidden', sandbox_permissions: permissions, justification: 'May I?'});";
    let late = format!("{yields_soon}await tools.exec_command({{cmd: 'sleep 4'}}); {}", escalated("touch late"));
    let wait = Step::Call("wait", json!({"cell_id": "1", "yield_time_ms": 600_000}));
    for (steps, detail) in [
        (vec![Step::Script(late), wait], "touch late".to_owned()),
        (
            vec![Step::Script(format!("await tools.apply_patch({patch});"))],
            format!("apply_patch {}", machine.text_path("home/new")),
        ),
        (vec![Step::Script(format!("{yields_soon}{hidden}"))], "touch hidden".to_owned()),
    ] {
        model.script(steps);
        terminal.enter(&format!("task {}", model.calls()));
        terminal.shows("Yes, proceed");
        assert_eq!(state_is(&machine, "proj", "dialog", true)["detail"], detail);
        terminal.key("Escape");
        state_is(&machine, "proj", "stopped", true);
    }
}

#[test]
fn codex_questions_plans_and_edited_prompts_are_understood() {
    let machine = machine(&["--host", "codex"]);
    let (terminal, model) = open_codex(&machine, "");
    let questions = json!({"questions": [{"title": "Which region?", "options": ["Europe", "America"]}]});
    model.script([Step::Call("request_user_input_async", questions), say("The module is written.")]);
    terminal.enter("make a bucket");
    assert_eq!(state_is(&machine, "proj", "finished", true)["group"], "needs_you");
    has(&machine.run(&["brief"]).ok(), &["Asks: Which region? (Europe / America)"]);

    model.script([say("Should I drop the old table?")]);
    terminal.enter("use Europe");
    row_when(&machine, "it asks", |row| row["detail"] == "Should I drop the old table?");
    terminal.shows("Should I drop the old table?");
    until("the earlier prompts can be chosen", || {
        terminal.key("Escape");
        std::thread::sleep(Duration::from_secs(1));
        terminal.screen().contains("Browsing transcript")
    });
    terminal.key("Enter");
    terminal.shows("Conversation reverted");
    model.script([say("Renamed it.")]);
    terminal.enter(" and rename it");
    row_when(&machine, "the edited turn ends", |row| {
        row["last_message"] == "Renamed it." && row["standing"] == "finished"
    });
    let brief = machine.run(&["brief"]).ok();
    insta::assert_snapshot!(brief.split_once('\n').unwrap().1, @r#"
    Finished
      proj (main)  "Renamed it."
        You said: make a bucket
        Asked at the time: Which region? (Europe / America)
        Earlier: The module is written.
        You said: use Europe and rename it
    "#);

    terminal.key("BTab");
    terminal.shows("Plan mode");
    model.script([say("<proposed_plan>\n# Move the cache\n\n- Add a table.\n</proposed_plan>")]);
    terminal.enter("plan the move");
    terminal.shows("Implement this plan?");
    assert_eq!(state_is(&machine, "proj", "dialog", true)["detail"], "approval of its plan: Move the cache");
}

#[test]
fn what_codex_reviews_by_itself_is_neither_declined_nor_a_dialog() {
    let machine = machine(&["--host", "codex", "--decline-dialogs"]);
    let (terminal, model) = open_codex(&machine, "approvals_reviewer = 'auto_review'");
    model.script([Step::Script(escalated(&format!("touch ~/outside; {GATE}"))), say("Done.")]);
    terminal.enter("work");
    until("the reviewer allows the step", || machine.path("proj/started").exists());
    // An approval that is asked for openly would count as a dialog after one second.
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(machine.run(&["brief", "--json"]).json()["sessions"][0]["standing"], "working");
    machine.write("proj/go", "");
    assert_eq!(state_is(&machine, "proj", "finished", true)["declined"], json!([]));
    assert!(machine.path("home/outside").exists());
}

/// A subagent's first request is answered with a step that lasts until the test lets it go.
fn is_new_subagent(request: &Value) -> bool {
    let conversation = request.get("messages").unwrap_or(&request["input"]).to_string();
    conversation.contains("do a part")
        && !conversation.contains("hand it over")
        && !conversation.contains("touch started")
}

fn waits_for_its_subagent(machine: &Scratch) {
    until("the subagent's step starts", || machine.path("proj/started").exists());
    let row = row_when(machine, "the parent's turn ends", |row| row["detail"] == "waiting for subagents");
    assert_eq!([&row["group"], &row["last_message"]], ["running", "It is on its way."]);
    machine.write("proj/go", "");
    state_is(machine, "proj", "finished", true);
}

#[test]
fn a_claude_session_that_an_app_drives_runs_while_its_subagent_does() {
    let machine = machine(&[]);
    machine.run(&["afk"]).ok();
    let mut session = Claude::start(&machine, &["--allowedTools", "Bash"]);
    session.model.react(|request| is_new_subagent(request).then(|| bash(GATE)));
    let agent = json!({"description": "a part", "prompt": "do a part", "run_in_background": true});
    session.model.script([Step::Call("Agent", agent), say("It is on its way.")]);
    session.send("hand it over");
    waits_for_its_subagent(&machine);
}

#[test]
fn a_codex_session_runs_while_its_subagent_does() {
    let machine = machine(&["--host", "codex"]);
    let (terminal, model) = open_codex(&machine, "");
    model.react(|request| is_new_subagent(request).then(|| crate::codex::shell(GATE)));
    model.script([crate::subagents::codex_subagent(false), say("It is on its way.")]);
    terminal.enter("hand it over");
    waits_for_its_subagent(&machine);
}

#[test]
fn claude_code_shows_a_plans_title_and_manual_mode_and_a_mistyped_command_is_no_turn() {
    let machine = machine(&[]);
    let (terminal, model) = Terminal::claude(&machine, "proj", &[]);
    model.script([say("Shall I push?")]);
    terminal.enter("work");
    terminal.shows("Shall I push?");
    terminal.enter("/nosuch thing");
    terminal.shows("Unknown command");
    until("the departure names the question", || {
        machine.run(&["afk"]).ok().contains("proj (main)  asks \"Shall I push?\"")
    });
    has(&machine.run(&["afk"]).ok(), &["In manual mode", "proj (main)", "Shift+Tab"]);

    model.script([Step::Call("EnterPlanMode", json!({})), say("Planning.")]);
    terminal.enter("plan it");
    terminal.shows("Planning.");
    let told = model.last();
    let plan_file = told.split_whitespace().find(|word| word.contains("/.claude/plans/")).unwrap();
    let plan =
        json!({"file_path": plan_file.trim_end_matches(['.', ',']), "content": "# Move the cache\n\n- Add a table."});
    model.script([Step::Call("Write", plan), Step::Call("ExitPlanMode", json!({}))]);
    terminal.enter("write it down");
    terminal.shows("Would you like to proceed?");
    assert_eq!(state_is(&machine, "proj", "dialog", true)["detail"], "approval of its plan: Move the cache");
    assert!(!machine.run(&["afk"]).ok().contains("manual mode"));
}

#[test]
fn claude_code_at_a_limit_still_runs_unless_its_menu_is_open() {
    let mut machine = machine(&[]);
    machine.env.remove("ANTHROPIC_API_KEY");
    let login = json!({"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 4_102_444_800_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"});
    machine.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
    machine.run(&["afk"]).ok();
    let at_limit = |folder: &str, claim: &str, hours: i64| {
        machine.write(&format!("{folder}/README"), "");
        let (terminal, model) = Terminal::claude(&machine, folder, &[]);
        let reset = time::OffsetDateTime::now_utc().unix_timestamp() + hours * 3600;
        let fields = [
            "status: rejected".into(),
            "overage-status: rejected".into(),
            format!("reset: {reset}"),
            format!("representative-claim: {claim}"),
        ];
        let headers = fields.map(|field| format!("anthropic-ratelimit-unified-{field}")).join("\r\n");
        let error = json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Limit reached"}});
        model.fail_with(Some(http::response(
            429,
            &format!("content-type: application/json\r\n{headers}"),
            &error.to_string(),
        )));
        terminal.enter("work");
        terminal
    };
    let _terminals = [at_limit("api", "five_hour", 2), at_limit("web", "seven_day", 72)];
    row_when(&machine, "api will go on", |row| {
        row["group"] == "running" && row["detail"].as_str().is_some_and(|detail| detail.contains("limit"))
    });
    has(state_is(&machine, "web", "dialog", true)["detail"].as_str().unwrap(), &["limit", "resets"]);
}
