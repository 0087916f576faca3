//! `sessions`, the departure check and the return brief, with a stand-in for `claude agents --json`.

use serde_json::json;

use crate::support::records::Dialect;
use crate::support::{SINCE, Scratch, has};

const LATER: &str = "2026-01-02T19:00:00Z";

/// Away, with a stuck, a finished, a busy and an asking session. Only the finished one has the notice.
fn busy_machine() -> Scratch {
    let scratch = Scratch::new();
    scratch.set_state("afk", Some("dinner"), 1);
    let notice = scratch.slash("afk", "dinner").context;
    let said = |text| Dialect::Claude.answer("m", text, LATER);
    let sessions = [
        ("api", "waiting", said("Migrating.")),
        ("web", "idle", Dialect::Claude.hook_context(&notice, SINCE) + &said("Dark \x1b[2Jmode\r\nis\x07 in.")),
        (
            "docs",
            "busy",
            Dialect::Claude.prompt(&notice, LATER) + &said("Rewriting.") + &Dialect::Claude.tool_call("n", LATER),
        ),
        ("cli", "idle", said("Done.\nShall I push?")),
        ("own", "busy", String::new()),
    ];
    let agents = sessions.map(|(name, status, transcript)| {
        scratch.repository(name, &format!("{name}-work"));
        scratch.write(&format!("home/.claude/projects/some-folder/{name}.jsonl"), transcript);
        let waiting_for = (status == "waiting").then_some("permission prompt");
        json!({"sessionId": name, "cwd": scratch.path(name), "status": status, "waitingFor": waiting_for, "new": 1})
    });
    scratch.write("home/agents", json!(agents).to_string());
    scratch.script("claude", r#"[ "$*" = "agents --json" ] && cat "$HOME/agents""#);
    scratch
}

#[test]
fn a_session_has_the_notice_only_on_the_evidence() {
    let scratch = busy_machine();
    let meta = json!({"type": "session_meta", "payload": {"id": "c1", "cwd": scratch.path("proj")}});
    scratch.write(
        "home/.codex/sessions/2026/01/02/rollout-c1.jsonl",
        format!("{meta}\n{}", Dialect::Codex.answer("", "Ported.", LATER)),
    );
    let listed = scratch.run(&["sessions", "--json"]).json();
    let rows = listed["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["worktree"], row["status"], row["has_notice"]]));
    assert_eq!(
        json!(rows.collect::<Vec<_>>()),
        json!([
            ["api", "waiting", false],
            ["web", "idle", true],
            ["docs", "busy", false],
            ["cli", "idle", false],
            ["own", "busy", false],
            ["proj", "last active", false]
        ])
    );
    has(
        &scratch.run(&["sessions"]).ok(),
        &["api (api-work)  waiting: permission prompt, no sign of", "has the current", "Codex, last active", "Ported."],
    );
}

#[test]
fn the_departure_check_names_who_waits_already() {
    let message = busy_machine().slash("afk", "bed").message;
    has(
        &message,
        &[
            "4 other sessions: 1 busy, will hear after",
            "2 idle",
            "Needs you before you go\n  api (api-work)  waiting: permission prompt",
        ],
    );
}

#[test]
fn the_brief_goes_to_the_human_alone_with_no_control_characters() {
    let reply = busy_machine().slash("back", "");
    let brief = "\
Needs you
  api (api-work)  waiting: permission prompt
    \"Migrating.\"
  cli (cli-work)  asks \"Shall I push?\"
Finished
  web (web-work)  \"Dark [2Jmode is in.\"
Still running
  docs (docs-work)  \"Rewriting.\"";
    assert_eq!(reply.message.split_once('\n').unwrap().1, brief);
    assert!(!reply.context.contains("Migrating") && !busy_machine().run(&["back"]).ok().contains('\x1b'));
}

#[test]
fn a_slow_failing_or_changed_claude_never_costs_the_save() {
    for script in ["exec sleep 600", "exit 3", "echo '{\"agents\": 1}'"] {
        let scratch = Scratch::new();
        scratch.script("claude", script);
        has(&scratch.run(&["afk"]).ok(), &["Away since", "could not be listed"]);
        assert_eq!(scratch.state()["status"], "afk");
        assert_eq!(scratch.run(&["sessions", "--json"]).json()["error"], "sessions_unavailable");
    }
}
