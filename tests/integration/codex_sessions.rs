//! Codex's default model, which calls its tools from scripts, and the records that only Codex writes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::brief::{DECLINED, page};
use crate::support::records::Dialect::Codex;
use crate::support::run;
use crate::support::turns::{DURING, EARLIER, Sessions, Turns};

const PUSH: &str = r#"text(await tools.exec_command({cmd: "git push", sandbox_permissions: "require_escalated"}));"#;
const SLEEP: &str = r#"await tools.exec_command({cmd: "sleep 5"});"#;

fn seconds_ago(seconds: i64) -> String {
    let at = time::OffsetDateTime::now_utc() - time::Duration::seconds(seconds);
    at.format(&time::format_description::well_known::Rfc3339).unwrap()
}

/// A turn that the human started before they left.
fn started() -> Turns {
    Turns::new(Codex).at(EARLIER).prompt("go").at(DURING)
}

fn reviewed_by(reviewer: &str) -> Value {
    json!({"type": "turn_context", "payload": {"approval_policy": "on-request", "approvals_reviewer": reviewer}})
}

fn finished(command: &str) -> Value {
    let item = json!({"type": "CommandExecution", "command": ["/bin/bash", "-lc", command]});
    json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
}

#[test]
fn a_script_is_at_an_approval_only_when_it_cannot_be_running() {
    let mut machine = Sessions::away();
    // The times of the calls that are not at a dialog leave a slow machine a wide margin.
    let called = |seconds, script: &str| started().at(&seconds_ago(seconds)).script("1", script);
    let patient = "// @exec: {\"yield_time_ms\": 600000}\n";
    let slow = r#"await tools.exec_command({cmd: "make", yield_time_ms: 30000});"#.repeat(9);
    let waits = |turns: Turns| {
        let yielded = turns.result("1", "Script running with cell ID 1", false);
        yielded.call("2", "wait", json!({"cell_id": "1", "yield_time_ms": 600_000}))
    };
    machine.add("asks", "busy", called(2, PUSH));
    machine.add(
        "patches",
        "busy",
        called(3, r#"await tools.apply_patch("*** Begin Patch\n*** Add File: /etc/x\n+x")"#),
    );
    machine.add("silent", "busy", called(36, SLEEP));
    machine.add("runs", "busy", called(36, &format!("{patient}{SLEEP}")));
    machine.add("not-there-yet", "busy", called(2, &format!("{patient}{slow}{PUSH}")));
    let after_yield = waits(called(9, &format!("{slow}{SLEEP}{PUSH}"))).at(&seconds_ago(2));
    machine.add("after-yield", "busy", after_yield.record(finished("sleep 5")));
    machine.add("approved", "busy", waits(called(60, PUSH).at(&seconds_ago(20))));
    machine.add("reviewed", "busy", started().record(reviewed_by("auto_review")).script("1", PUSH));
    let expected = json!({
        "asks": ["dialog", "git push"],
        "patches": ["dialog", "apply_patch /etc/x"],
        "silent": ["dialog", "sleep 5"],
        "runs": ["working", "sleep 5"],
        "not-there-yet": ["working", format!("{}git push", "make\n".repeat(9))],
        "after-yield": ["dialog", "git push"],
        "approved": ["working", "git push"],
        "reviewed": ["working", "git push"],
    });
    assert_eq!(machine.fields("sessions", &["standing", "detail"]), expected);
}

#[test]
fn declined_scripts_questions_plans_and_markup_are_understood() {
    let mut machine = Sessions::away();
    let output = |text: &str| {
        let texts = ["Script failed\nWall time 0.0 seconds\nOutput:\n", text].map(|text| json!({"text": text}));
        json!({"type": "response_item", "payload": {"type": "custom_tool_call_output", "call_id": "1", "output": texts}})
    };
    let refusal =
        format!("Script error:\nexec_command failed: CreateProcess {{ message: \"Rejected(\\\"{DECLINED}\\\")\" }}");
    machine.add(
        "declined",
        "idle",
        started().script("1", &format!("{SLEEP}{PUSH}")).record(output(&refusal)).finish("Went on."),
    );
    machine.add("printed", "idle", started().script("1", SLEEP).record(output(DECLINED)).finish("Read it."));
    let questions = json!({"questions": [{"title": "Which region?", "options": ["Europe", "America"]}]});
    let asked = started()
        .call("1", "request_user_input_async", questions)
        .result("1", "{}", false)
        .step("ls")
        .finish("Went on.");
    machine.add("asked", "idle", asked.clone());
    machine.add("answered", "idle", asked.prompt("Europe").finish("Done."));
    let plan = started().finish("<proposed_plan>\n# Move the cache\n\n- Add a table.\n</proposed_plan>");
    machine.add("plan", "idle", plan.clone());
    machine.add("plan-closed", "ended", plan);
    let markup = "Pushed.\n\n::git-push{cwd=\"/a\"}\n<oai-mem-citation>\nM.md:1|note=[why?]\n</oai-mem-citation>";
    machine.add("markup", "idle", started().finish(markup));
    assert_snapshot!(page(&machine, &["back"]), @r#"
    Needs you
      asked (main)  "Went on."
        Asks: Which region? (Europe / America)
      declined (main)  "Went on."
        Declined: git push
      plan (main)  waiting: input needed: approval of its plan: Move the cache
      plan-closed (main)  asks "Waiting for approval of its plan: Move the cache"
        Resume: cd /plan-closed && codex resume plan-closed
    Finished
      answered (main)  "Done."
        Asked at the time: Which region? (Europe / America)
        Earlier: Went on.
        You said: Europe
      markup (main)  "Pushed."
      printed (main)  "Read it."
    "#);
    assert_eq!(machine.fields("brief", &["last_message"])["markup"][0], "Pushed.");
}

#[test]
fn an_edited_prompt_withdraws_what_followed_it_and_keeps_what_came_before() {
    let mut machine = Sessions::away();
    let kept = started().finish("Decided: tabs");
    machine.add("a", "idle", kept.clone());
    let first = Sessions::file(Codex, "a");
    let base = json!({"thread_id": "a", "end_byte_offset": machine.scratch.read(&first).len()});
    machine.append("a", Turns::new(Codex).prompt("drop it").finish("Decided: spaces\nShould I drop the table?"));
    let about = json!({"id": "a", "cwd": machine.scratch.path("a"), "source": "cli", "history_base": base});
    let edited = Turns::new(Codex).record(json!({"type": "session_meta", "payload": about})).prompt("rename it");
    machine.scratch.write(&first.replace("10-00-00-a", "11-00-00-a_1"), edited.finish("Renamed.").text);
    let expected = "Finished\n  a (main)  \"Renamed.\"\n    Decided: tabs\n    You said: rename it\n";
    assert_eq!(page(&machine, &["back"]), expected);
    assert_eq!(machine.fields("sessions", &["alive"]), json!({"a": [true]}));
}

#[test]
fn what_the_automatic_reviewer_decides_is_not_declined() {
    let machine = Sessions::away();
    let declines = |turns: Turns, event: &str, tool: &str| {
        let rollout = machine.scratch.write("rollout.jsonl", turns.text);
        let payload = json!({"hook_event_name": event, "tool_name": tool, "transcript_path": rollout});
        !run(&mut machine.scratch.command(&["decline", "--host", "codex"]), payload.to_string()).ok().is_empty()
    };
    let reviewed = started().record(reviewed_by("auto_review")).result("0", &"x".repeat(3 << 20), false);
    assert!(!declines(reviewed.clone(), "PermissionRequest", "Bash"));
    assert!(declines(reviewed.clone(), "PreToolUse", "request_user_input"));
    assert!(declines(reviewed.record(reviewed_by("user")), "PermissionRequest", "Bash"));
    let quoted = started().result("0", &reviewed_by("auto_review").to_string(), false);
    assert!(declines(quoted, "PermissionRequest", "Bash"));
}
