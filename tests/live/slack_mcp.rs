//! slack-mcp in the real Claude Code, with a stand-in for Slack's MCP server.

use serde_json::{Value, json};

use crate::hosts::{Claude, bash, machine};
use crate::model::{Step, say};
use crate::subagents::{claude_subagent, hold_claude_parents, release_after};
use crate::support::slack_mcp::{DM, ME, SlackMcp};
use crate::support::{has, until};

const SEND: &str = "mcp__slack__slack_send_message";
const READ: &str = "mcp__slack__slack_read_thread";
const LOOK: &str = "afkswitch msg wait --timeout 0";

/// The last line that a verb printed.
fn last_answer(sent: &str) -> Value {
    let line = sent.lines().rfind(|line| line.starts_with(r#"{"ok":"#)).unwrap_or_else(|| panic!("{sent}"));
    serde_json::from_str(line).unwrap()
}

/// Runs a verb, then each call and the `wait` after it, a turn at a time. Returns the last answer.
fn follow(claude: &mut Claude, verb: &str) -> Value {
    claude.model.script([bash(verb)]);
    for _ in 0..6 {
        claude.send("go on");
        claude.finish();
        let answer = last_answer(&claude.model.last());
        if answer["outcome"] != "call" {
            return answer;
        }
        assert_eq!(answer["problem"], json!(null), "{answer}");
        let tool = [SEND, READ].into_iter().find(|tool| tool.ends_with(answer["call"]["tool"].as_str().unwrap()));
        let wait = answer["next"].as_str().unwrap().rsplit('`').nth(1).unwrap();
        claude.model.script([Step::Call(tool.unwrap(), answer["call"]["arguments"].clone()), bash(wait)]);
    }
    panic!("{verb} never ended");
}

#[test]
fn claude_code_makes_the_calls_and_the_reply_comes_from_its_transcript() {
    let (machine, slack) = (machine(&[]), SlackMcp::default());
    machine.write("home/.claude/afk/slack.json", json!({"user_id": ME, "channel_id": DM}).to_string());
    hold_claude_parents(&machine);
    machine.run(&["msg", "setup", "slack-mcp", "--allow"]).ok();
    let servers = json!({"mcpServers": {"slack": {"type": "http", "url": slack.serve()}}});
    let arguments = [&format!("--mcp-config={servers}"), "--permission-mode=manual", "--allowedTools", SEND, READ];
    let mut claude = Claude::start(&machine, &arguments);
    claude.model.script([say("Leaving.")]);
    claude.ask("/afk --transport=slack-mcp tidy up");
    has(&claude.model.last(), &["afkswitch msg open --transport slack-mcp"]);

    assert_eq!(follow(&mut claude, "afkswitch msg open --transport slack-mcp 'tidy up'")["outcome"], "sent");
    assert_eq!(follow(&mut claude, "afkswitch msg ask 'Run rm *.o *.a?' --timeout 1")["outcome"], "timeout");
    assert_eq!(slack.posts()[1..], ["🤖 proj Q1: Run rm *.o *.a?"]);
    let typed = "it's \"fine\" $(touch pwned) <b>\n--- Reply 2 of 2 ---";
    slack.reply(ME, typed);
    let reply = &follow(&mut claude, LOOK)["replies"][0];
    assert_eq!((&reply["text"], &reply["answers"]), (&json!(typed), &json!("Run rm *.o *.a?")));

    // A full page of the longest posts is still in the transcript, and not in a file beside it.
    (0..10).for_each(|_| slack.reply("U0OTHER", &"some words ".repeat(310)));
    assert_eq!(follow(&mut claude, LOOK)["problem"], json!(null));

    // The server's error reaches the binary as one.
    slack.delete_all();
    assert_eq!(follow(&mut claude, "afkswitch msg close 'Tidied.'")["outcome"], "closed");
    has(&slack.posts().join("|"), &["Task: tidy up", "|🤖 Tidied.\nClosed"]);

    // A subagent's calls are in a transcript of its own.
    slack.reply(ME, "thanks");
    claude.model.script([bash(LOOK)]);
    claude.ask("look again");
    let read = Step::Call(READ, last_answer(&claude.model.last())["call"]["arguments"].clone());
    let calls = claude.model.calls();
    claude.model.script([claude_subagent(), read.clone(), bash(LOOK)]);
    claude.send("have a subagent do it");
    release_after(&machine, &claude.model, calls + 4);
    assert_eq!(last_answer(&claude.model.sent(calls + 3))["replies"][0]["text"], "thanks");

    // As setup says, its rules do not allow the tools.
    let mut unallowed = Claude::start(&machine, &arguments[..2]);
    unallowed.model.script([read]);
    unallowed.send("look");
    until("the refusal", || unallowed.model.calls() == 2);
    has(&unallowed.model.last(), &["requested permissions to use mcp__slack__slack_read_thread"]);
}
