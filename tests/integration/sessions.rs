//! `sessions` and the departure check, with stand-ins for what tells which sessions are alive.

use serde_json::json;

use crate::support::records::Dialect::{self, Claude, Codex};
use crate::support::turns::{DURING, Sessions, Turns};
use crate::support::{SINCE, Scratch, has};

const STATE_FIELDS: &[&str] = &["status", "standing", "detail"];

fn escalated(command: &str) -> serde_json::Value {
    json!({"cmd": command, "sandbox_permissions": "require_escalated", "yield_time_ms": 30_000})
}

#[test]
fn every_session_has_one_state() {
    for host in Dialect::BOTH {
        let (mut machine, began) = (Sessions::away(), Turns::new(host).turn("Before.").prompt("go"));
        let stepped = began.clone().run("1", "make").result("1", "made", false);
        machine.add("works", "busy", stepped.clone());
        machine.add("done", "idle", stepped.clone().say("Built.").over());
        machine.add("asks", "idle", began.clone().say("Built. Shall I push?").over());
        machine.add("hosts-a-task", "busy", began.clone().say("Listening.").over());
        machine.add("stuck", "waiting", stepped.clone().run("2", "touch a").run("3", "touch b"));
        machine.add("broke", "idle", began.clone().fail("Credit balance is too low"));
        machine.add("escaped", "idle", began.clone().run("1", "make").interrupt());
        machine.add("killed", "ended", began.clone().run("1", "make"));
        machine.add("left", "ended", began.clone().run("1", "make").interrupt().exit());
        let mut expected = json!({
            "works": ["busy", "working", "make"],
            "done": ["idle", "finished", null],
            "asks": ["idle", "finished", "Shall I push?"],
            "hosts-a-task": ["idle", "finished", null],
            "stuck": ["waiting", "dialog", "touch a"],
            "broke": ["idle", "failed", "Credit balance is too low"],
            "escaped": ["idle", "stopped", "make"],
            "killed": ["last active", "died", "make"],
        });
        if host == Codex {
            expected["left"] = json!(["last active", "stopped", "make"]);
        }
        assert_eq!(machine.fields("sessions", STATE_FIELDS), expected);
        has(
            &machine.scratch.run(&["sessions"]).ok(),
            &[
                "broke (main)  idle",
                "\n    failed: Credit",
                "stuck (main)  waiting: permission prompt, no",
                "\n    touch a\n",
                "died in mid-turn, at: make",
            ],
        );
    }
}

#[test]
fn what_claude_code_writes_around_a_turn_is_no_turn() {
    let (mut machine, done) = (Sessions::away(), Turns::new(Claude).turn("Done."));
    let local =
        Claude.prompt("<command-name>/model</command-name>", DURING) + &Claude.prompt("<local-command-stdout>", DURING);
    machine.add("local", "ended", done.clone().raw(&local));
    machine.add("hung-up", "ended", done.clone().prompt("go").run("1", "make").exit());
    machine.add("resumed-then-killed", "ended", done.clone().exit().prompt("go").run("1", "make"));
    machine.add("escaped-early", "idle", done.clone().prompt("go"));
    machine.add("stop-hook", "busy", done.clone().prompt("go").say("Done again."));
    machine.add(
        "plans",
        "waiting",
        done.clone().prompt("go").call("1", "ExitPlanMode", json!({"plan": "\n# Move `x`\n- a"})),
    );
    assert_eq!(machine.fields("sessions", &["detail"])["plans"][0], "approval of its plan: Move x");
    machine.add("mistyped", "idle", done.clone().prompt("/bakc"));
    machine.add("unknown-skill", "idle", done.clone().prompt("Unknown skill: bakc"));
    let stop = "afkswitch-phone: You said stop from your phone, so afkswitch ended this turn.";
    let stop = json!({"type": "system", "subtype": "informational", "content": stop});
    machine.add("stopped-by-phone", "busy", done.clone().prompt("go").run("1", "make").record(stop));
    let delegating = json!({"type": "system", "subtype": "turn_duration", "pendingBackgroundAgentCount": 2});
    machine.add("delegates", "busy", done.prompt("go").say("Started two.").raw(&format!("{delegating}\n")));
    let states = json!({"local": ["finished"], "hung-up": ["stopped"], "resumed-then-killed": ["died"],
        "escaped-early": ["stopped"], "stop-hook": ["working"], "delegates": ["working"], "plans": ["dialog"],
        "mistyped": ["finished"], "unknown-skill": ["finished"], "stopped-by-phone": ["stopped"]});
    assert_eq!(machine.fields("brief", &["standing"]), states);
}

#[test]
fn a_session_runs_while_its_subagents_do_whatever_drives_it() {
    for (host, entrypoint) in [(Claude, "claude-desktop"), (Claude, "cli"), (Codex, "")] {
        let mut machine = Sessions::away();
        let started = Turns::new(host).driven_by(entrypoint).prompt("go");
        let working = Turns::new(host).prompt("a part").call("1", "Read", json!({}));
        machine.add("waits", "busy", started.clone().launch("w1").finish("Started.").prompt("and?").finish("Soon."));
        machine.add_subagent("waits", "w1", working.clone());
        machine.add("asks", "busy", started.clone().launch("w2").finish("Started. Shall I push?"));
        machine.add_subagent("asks", "w2", working.clone());
        machine.add("done", "busy", started.clone().launch("w3").finish("Started."));
        machine.add_subagent("done", "w3", working.result("1", "", false).finish("Seen."));
        let mut expected = json!({"waits": ["working"], "asks": ["finished"], "done": ["finished"]});
        if host == Claude {
            let launched = started.launch("w4").finish("Started.");
            let report = "<task-notification><task-id>w4</task-id></task-notification>";
            machine.add("workflow", "busy", launched.clone());
            machine.add("reported", "busy", launched.woken("task_notification", report).finish("All is well."));
            expected["workflow"] = json!(["working"]);
            expected["reported"] = json!(["finished"]);
            has(&machine.scratch.run(&["brief"]).ok(), &["reported (main)  \"All is well.\""]);
        }
        assert_eq!(machine.fields("sessions", &["standing"]), expected, "{host:?} {entrypoint}");
    }
}

#[test]
fn a_dialog_shows_its_question_and_a_subagents_command() {
    for host in Dialect::BOTH {
        let (mut machine, began) = (Sessions::away(), Turns::new(host).prompt("go"));
        let question =
            json!({"questions": [{"question": "Which?", "options": [{"label": "Postgres"}, {"label": "SQLite"}]}]});
        let tool = if host == Claude { "AskUserQuestion" } else { "request_user_input" };
        machine.add("asks", "waiting", began.clone().call("1", tool, question));
        machine.add("parent", "waiting", began.clone().at(SINCE).call("1", "Agent", json!({"description": "look"})));
        machine.add_subagent("parent", "done", began.clone().run("2", "ls").result("2", "", false).say("Seen.").over());
        machine.add_subagent("parent", "stuck", began.run("3", "git push"));
        let expected = json!({"asks": ["waiting", "dialog", "Which? (Postgres / SQLite)"], "parent": ["waiting", "dialog", "git push"]});
        assert_eq!(machine.fields("sessions", STATE_FIELDS), expected);
    }
}

#[test]
fn a_codex_command_is_at_an_approval_only_when_it_cannot_be_running() {
    let mut machine = Sessions::away();
    let just_now = time::OffsetDateTime::now_utc() - time::Duration::seconds(2);
    let just_now = just_now.format(&time::format_description::well_known::Rfc3339).unwrap();
    let began = Turns::new(Codex).at(&just_now).prompt("go");
    machine.scratch.write(
        "home/.codex/rules/default.rules",
        "prefix_rule(pattern=[\"cargo\", [\"test\", \"run\"]], decision=\"allow\")\r\n",
    );
    machine.add("asks", "busy", began.clone().call("1", "exec_command", escalated("cargo publish")));
    machine.add("allowed", "busy", began.clone().call("1", "exec_command", escalated("cargo test --all")));
    machine.add(
        "sandboxed",
        "busy",
        began.clone().call("1", "exec_command", json!({"cmd": "make", "yield_time_ms": 30_000})),
    );
    machine.add("waits", "busy", began.at(DURING).call("1", "write_stdin", json!({})));
    let expected = json!({"asks": ["dialog"], "allowed": ["working"], "sandboxed": ["working"], "waits": ["working"]});
    assert_eq!(machine.fields("sessions", &["standing"]), expected);
}

#[test]
fn an_event_outlasts_an_exit_and_differs_for_the_next_turn() {
    for host in Dialect::BOTH {
        let mut machine = Sessions::away();
        machine.add("a", "idle", Turns::new(host).turn("Done."));
        let event = |machine: &Sessions| machine.fields("brief", &["event", "at"])["a"].clone();
        let first = event(&machine);
        assert_eq!(first[1], DURING);
        machine.append("a", Turns::new(host).exit());
        machine.kill_all();
        assert_eq!(event(&machine), first);
        machine.append("a", Turns::new(host).at("2026-01-02T19:00:00.001Z").turn("Done."));
        assert_ne!(event(&machine), first);
    }
}

#[test]
#[cfg_attr(windows, ignore = "it expects the paths and errors of Unix")]
fn an_odd_row_hides_no_other_and_makes_no_session_look_dead() {
    let (mut machine, working) = (Sessions::away(), Turns::new(Claude).prompt("go").run("1", "make"));
    let background = "1482abd0-d2a2-41ac-aaf5-4fa21b107744";
    machine.add("plain", "busy", working.clone());
    machine.add_in("bg", background, "ended", working);
    for odd in [
        json!({"id": "1482abd0", "kind": "background", "state": "blocked"}),
        json!({"id": "96a0de05", "cwd": "/", "state": "stopped"}),
        json!({"sessionId": "odd", "cwd": "/", "status": 7, "name": [], "pid": "x"}),
        json!({"kind": "background"}),
        json!(null),
    ] {
        machine.list(odd);
    }
    let expected = json!({"plain": ["busy", "plain"], background: ["waiting", "bg"], "odd": ["unknown", "/"]});
    assert_eq!(machine.fields("sessions", &["status", "worktree"]), expected);
}

#[test]
fn a_slow_failing_or_changed_claude_does_not_stop_afk_and_shows_no_death() {
    for script in ["exec sleep 600", "exit 3", "echo '{\"agents\": 1}'", "echo '[{\"session\": \"a\"}]'"] {
        let mut machine = Sessions::away();
        machine.scratch.script("claude", script);
        has(&machine.scratch.run(&["afk", "bed"]).ok(), &["Away since", "could not be listed"]);
        assert_eq!(machine.scratch.state()["context"], "bed");
        assert_eq!(machine.scratch.run(&["sessions", "--json"]).json()["error"], "sessions_unavailable");
        machine.add("a", "busy", Turns::new(Claude).prompt("go").run("1", "make"));
        assert_eq!(machine.fields("sessions", &["standing", "alive", "resume"]), json!({"a": ["working", null, null]}));
    }
}

#[test]
fn a_missing_claude_is_a_problem_only_where_it_has_sessions() {
    let scratch = Scratch::new();
    scratch.write("home/.claude/afk/slack.json", "{}");
    assert!(scratch.run(&["afk"]).ok().ends_with(".\nNo sessions were found running.\n"));
    assert_eq!(scratch.run(&["sessions"]).ok(), "No sessions are running.\n");
    scratch.write(&Sessions::file(Claude, "a"), Claude.prompt("go", DURING));
    has(&scratch.run(&["afk"]).ok(), &["`claude` is not on PATH", "1 session last active"]);
}

#[test]
fn a_codex_thread_resumed_after_a_crash_is_at_no_dialog() {
    let (mut machine, cut_off) = (Sessions::away(), Turns::new(Codex).prompt("go").run("1", "make"));
    machine.add("a", "idle", cut_off.clone());
    machine.add_subagent("a", "sub", cut_off);
    let locks = machine.scratch.path("home/.codex/thread-writer-locks");
    std::fs::remove_file(locks.join("sub.lock")).unwrap();
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    std::fs::File::open(locks.join("a.lock")).unwrap().set_modified(later).unwrap();
    assert_eq!(machine.fields("sessions", STATE_FIELDS), json!({"a": ["idle", "stopped", "make"]}));
}

#[test]
fn a_codex_without_locks_has_no_deaths() {
    let mut machine = Sessions::away();
    machine.add("a", "ended", Turns::new(Codex).prompt("go").say("Porting.").run("1", "make"));
    std::fs::remove_dir_all(machine.scratch.path("home/.codex/thread-writer-locks")).unwrap();
    assert_eq!(
        machine.fields("sessions", &["status", "standing", "last_message"]),
        json!({"a": ["last active", "working", "Porting."]})
    );
}

#[test]
fn labels_tell_sessions_apart() {
    let (mut machine, done) = (Sessions::away(), Turns::new(Codex).turn("Done."));
    for (folder, id, status) in [
        ("api", "01-aaaa", "idle"),
        ("api", "01-bbbb", "ended"),
        ("a/web", "1-cccc", "idle"),
        ("b/web", "2-cccc", "idle"),
    ] {
        machine.add_in(folder, id, status, done.clone());
    }
    machine.list(json!({"sessionId": "named", "name": "docs", "cwd": machine.scratch.path("a/web")}));
    let labels = json!({"01-aaaa": ["api (main)"], "01-bbbb": ["api (main) [bbbb]"], "1-cccc": ["web (main) [1-cccc]"],
        "2-cccc": ["web (main) [2-cccc]"], "named": ["web (main) [docs]"]});
    assert_eq!(machine.fields("sessions", &["label"]), labels);
}

#[test]
fn a_session_has_the_notice_only_on_the_evidence() {
    let mut machine = Sessions::away();
    let notice = machine.scratch.slash("afk", "dinner").context;
    machine.add("told", "idle", Turns::new(Claude).raw(&Claude.hook_context(&notice, SINCE)).turn("Done."));
    machine.add("quotes", "busy", Turns::new(Claude).prompt(&notice));
    assert_eq!(machine.fields("sessions", &["has_notice"]), json!({"told": [true], "quotes": [false]}));
    has(
        &machine.scratch.run(&["sessions"]).ok(),
        &["busy, no sign of the current notice", "idle, has the current notice"],
    );
}

#[test]
fn the_departure_check_names_who_is_stuck_already() {
    let mut machine = Sessions::away();
    machine.add("own", "busy", Turns::new(Claude));
    machine.add("api", "waiting", Turns::new(Claude).prompt("go").run("1", "git push"));
    machine.add("web", "idle", Turns::new(Claude).prompt("go").fail("Overloaded"));
    machine.add("docs", "busy", Turns::new(Codex).prompt("go"));
    machine.add("old", "ended", Turns::new(Codex).turn("Done."));
    let check = "\
3 other sessions: 1 busy, will hear after the current step; 1 idle, will hear at the next prompt; 1 waiting, will hear once answered.
Needs you before you go
  api (main)  waiting: permission prompt: git push
  web (main)  failed: Overloaded";
    assert_eq!(machine.scratch.slash("afk", "bed").message.split_once('\n').unwrap().1, check);
}

#[test]
fn the_departure_check_names_questions_and_sessions_in_manual_mode() {
    let mut machine = Sessions::away();
    let in_mode = |mode: &str, entrypoint: &str| {
        let prompt =
            json!({"type": "user", "permissionMode": mode, "entrypoint": entrypoint, "message": {"content": "go"}});
        Turns::new(Claude).record(prompt).run("1", "make").result("1", &"x".repeat(600_000), false)
    };
    machine.add("own", "busy", in_mode("default", "cli").finish("Shall I go on?"));
    machine.add("api", "idle", in_mode("default", "cli").finish("1. Keep\n2. Drop\n\nWhich one?"));
    machine.add(
        "auto",
        "idle",
        in_mode("auto", "cli").finish("Push?").woken("scheduled", "check").finish("Nothing new."),
    );
    machine.add("headless", "busy", in_mode("default", "sdk-cli"));
    machine.add("gone", "ended", in_mode("default", "cli").finish("Push?"));
    insta::assert_snapshot!(machine.scratch.slash("afk", "bed").message.split_once('\n').unwrap().1, @r#"
    3 other sessions: 1 busy, will hear after the current step; 2 idle, will hear at the next prompt.
    Needs you before you go
      api (main)  asks "Which one?"
        1. Keep
        2. Drop
      auto (main)  asks "Push?"
    In manual mode, so work stops at any step that opens a permission dialog: api (main), own (main).
    To keep a session going, press Shift+Tab in it until it shows auto mode.
    "#);
}
