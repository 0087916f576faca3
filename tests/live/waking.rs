//! A reply wakes an idle Claude Code, whatever other tools do to the host's list of watched files.

use serde_json::json;

use crate::hosts::bash;
use crate::model::say;
use crate::support::records::Dialect::Claude;
use crate::watch_agent::Agent;
use crate::watch_phone::with_telegram;

#[test]
fn in_a_namespace_a_reply_wakes_a_session_after_another_tool_has_replaced_its_watched_files() {
    let (machine, phone) = with_telegram();
    std::fs::remove_dir(machine.path("home/.afkswitch/rings")).unwrap();
    machine.run(&["install"]).ok();
    let their_file = machine.write("proj/sub/.envrc", "");
    let mut settings = machine.read_json("home/.claude/settings.json");
    for (event, matcher) in [("CwdChanged", ""), ("FileChanged", ".envrc")] {
        let reply = json!({"hookSpecificOutput": {"hookEventName": event, "watchPaths": [their_file]}});
        let hook = json!({"type": "command", "command": format!("echo '{reply}'; touch ~/{event}")});
        settings["hooks"][event] = json!([{"matcher": matcher, "hooks": [hook]}]);
    }
    machine.write("home/.claude/settings.json", settings.to_string());
    machine.run(&["afk", "-q"]).ok();
    let agent = Agent::open(&machine, Claude, "proj", &[]);
    // Returns whether the phone module had to wake it.
    let reply_to = |post: &str, reply: &str| {
        agent.model.script([say(&format!("Got {reply}."))]);
        phone.0.beside(&phone.shows(&agent, post), reply);
        phone.shows(&agent, &format!("Got {reply}."));
        assert_eq!(agent.heard(reply), 1);
        agent.model.last().contains("The afkswitch-phone plugin sent a message")
    };
    agent.finish("Ready.");
    assert!(!reply_to("Ready.", "the first"));

    agent.model.script([bash("cd sub")]);
    agent.finish("Moved.");
    agent.until("their hook runs", || machine.path("home/CwdChanged").exists());
    assert!(!reply_to("Moved.", "the second"));

    agent.until("their other hook runs", || {
        machine.write("proj/sub/.envrc", fastrand::u32(..).to_string());
        std::thread::sleep(std::time::Duration::from_secs(1));
        machine.path("home/FileChanged").exists()
    });
    assert!(reply_to("Moved.", "the third"));
}
