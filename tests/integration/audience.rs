//! Who hears what from `presence-hook`: a session with unread replies, and a subagent.

use serde_json::{Value, json};

use crate::support::records::Dialect;
use crate::support::{Reply, SINCE, Scratch, has};

const WAKE_LINE: &str = "The human's phone has a message for this session: run `afkswitch msg wait --timeout 0` in the foreground to read it.";
const PARENT: &str = "parent.jsonl";
const OWN: &str = "parent/subagents/agent-a1.jsonl";

/// A session of one host while the human is away, with a subagent.
struct Family(Scratch, Dialect);

impl Family {
    fn new(dialect: Dialect) -> Self {
        let scratch = Scratch::new();
        scratch.set_state("afk", Some("dinner"), 7);
        scratch.write(PARENT, "");
        Self(scratch, dialect)
    }

    fn hook(&self, payload: Value) -> Option<Reply> {
        let stdout = self.0.hook(&["--host", self.1.name()], payload.to_string());
        (!stdout.is_empty()).then(|| Reply::parse(&stdout))
    }

    fn session(&self, id: &str, event: &str) -> Option<Reply> {
        self.hook(json!({"hook_event_name": event, "session_id": id, "transcript_path": self.0.path(PARENT)}))
    }

    fn subagent(&self, event: &str) -> Option<Reply> {
        let transcript = self.0.path(if self.1 == Dialect::Claude { PARENT } else { OWN });
        self.hook(json!({"hook_event_name": event, "session_id": "s-1", "transcript_path": transcript, "agent_id": "a1", "prompt": "$back"}))
    }

    fn subagent_record(&self, reply: &Reply) -> String {
        self.1.hook_context(&reply.context, SINCE).replace(r#""isSidechain":false"#, r#""isSidechain":true"#)
    }
}

#[test]
fn a_session_gets_the_wake_line_until_it_has_read_and_its_notice_still_counts() {
    for dialect in Dialect::BOTH {
        let (family, after_tools) = (Family::new(dialect), dialect.after_tools());
        let notice = family.session("s-1", after_tools).unwrap().context;
        family.0.write("home/.afkswitch/rings/s-1", "words that must not reach the model");
        let both = family.session("s-1", after_tools).unwrap().context;
        assert_eq!(both, format!("{notice}\n\n{WAKE_LINE}"));

        family.0.write(PARENT, dialect.hook_context(&both, SINCE) + &dialect.hook_context(WAKE_LINE, SINCE));
        for event in [after_tools, "UserPromptSubmit"] {
            let reply = family.session("s-1", event).unwrap();
            assert_eq!((&*reply.context, &*reply.message), (WAKE_LINE, ""));
        }
        family.0.write("home/.afkswitch/rings/s-1", "");
        assert!(family.session("s-1", after_tools).is_none());
    }
}

#[test]
fn an_unread_flag_is_only_for_its_own_session_and_only_while_away() {
    let family = Family::new(Dialect::Claude);
    let (longest, too_long) = ("x".repeat(128), "x".repeat(129));
    for name in ["s-1", "folder/inner", "a.b", &longest, &too_long] {
        family.0.write(&format!("home/.afkswitch/rings/{name}"), "1");
    }
    let is_told = |reply: Option<Reply>| reply.is_some_and(|reply| reply.context.contains(WAKE_LINE));
    assert!(is_told(family.session(&longest, "SessionStart")));
    for id in ["s-2", "", "folder", "folder/inner", "a.b", "../state.json", &too_long] {
        assert!(!is_told(family.session(id, "SessionStart")), "{id}");
    }
    assert!(!is_told(family.subagent("SubagentStart")));
    assert!(!is_told(
        family.hook(json!({"hook_event_name": "UserPromptSubmit", "session_id": "s-1", "prompt": "/back"}))
    ));
    family.0.set_state("available", None, 8);
    assert!(family.session("s-1", "PostToolBatch").is_none());
}

#[test]
fn a_subagent_is_told_once_by_its_own_transcript() {
    for dialect in Dialect::BOTH {
        let (family, after_tools) = (Family::new(dialect), dialect.after_tools());
        let parents = family.session("s-1", after_tools).unwrap().context;
        family.0.write(PARENT, dialect.hook_context(&parents, SINCE));
        let away = family.subagent("SubagentStart").unwrap();
        has(&away.context, &["[AFKSwitch g7]\nstatus: afk\n", "reversible", "dialog", "parent", "approves nothing"]);
        assert!(away.message.is_empty() && !away.context.contains("phone"), "{away:?}");

        family.0.write(OWN, "");
        for event in [after_tools, "UserPromptSubmit"] {
            assert_eq!(family.subagent(event).unwrap().context, away.context);
        }
        family.0.write(OWN, family.subagent_record(&away));
        assert!(family.subagent(after_tools).is_none());

        family.0.set_state("available", None, 8);
        let back = family.subagent(after_tools).unwrap();
        has(&back.context, &["status: available", "work as usual"]);
        family.0.write(OWN, family.subagent_record(&away) + &family.subagent_record(&back));
        assert!(family.subagent(after_tools).is_none() && family.subagent("SubagentStart").is_none());
        has(&family.session("s-1", after_tools).unwrap().context, &["status: available", "Ask them now"]);
    }
}

#[test]
fn a_subagents_record_in_the_parents_transcript_does_not_use_up_its_notice() {
    let family = Family::new(Dialect::Claude);
    family.0.write(PARENT, family.subagent_record(&family.subagent("SubagentStart").unwrap()));
    has(&family.session("s-1", "PostToolBatch").unwrap().context, &["provisionally", "`Decided:`", "`Put off:`"]);
}

#[test]
#[cfg(feature = "msg")]
fn with_messaging_a_subagent_is_kept_from_the_phone() {
    let family = Family::new(Dialect::Codex);
    family.0.write("home/.afkswitch/messaging.json", "{}");
    let context = family.subagent("SubagentStart").unwrap().context;
    assert!(context.contains("Leave their phone alone") && !context.contains("msg ask"), "{context}");
}

#[test]
#[cfg(feature = "msg")]
fn a_model_is_told_of_the_watch_only_where_that_is_true() {
    let family = Family::new(Dialect::Codex);
    let is_told = |host: &str, settings: &str| {
        family.0.write("home/.afkswitch/messaging.json", settings);
        let event = if host == "gemini" { "BeforeAgent" } else { "UserPromptSubmit" };
        let notice = family.0.hook(&["--host", host], json!({"hook_event_name": event}).to_string());
        has(&notice, &["whatever is still put off", "gave earlier still stands", "msg ask", "are their own words"]);
        assert_eq!(notice.contains("--timeout 0"), notice.contains("last words are posted"));
        notice.contains("last words are posted")
    };
    let telegram = r#"{"transport": "telegram"}"#;
    assert_eq!(["claude", "codex", "gemini"].map(|host| is_told(host, telegram)), [true, true, false]);
    assert!(is_told("claude", "\u{feff}{\"watch\": \"True \", \"quotes\": null}"));
    for settings in [r#"{"watch": false}"#, r#"{" Quotes": "FALSE"}"#, r#"{"transport": "Slack-MCP"}"#, "{"] {
        assert!(!is_told("claude", settings), "{settings}");
    }
}
