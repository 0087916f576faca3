//! What the watch can learn of a session while its transcript grows.
#![allow(clippy::disallowed_methods, reason = "those bans are for the product")]

use std::io::Write;

use camino::Utf8PathBuf;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{Extent, Transcript};
use crate::host_api::file_stamp::FileStamp;
use crate::host_api::session::Sessions;
use crate::host_api::turn::{AfterLimit, DeclinedBy, FailureCause, Origin};
use crate::hosts;
use crate::presence::notice::{DECLINED, DECLINED_FROM_PHONE};
use crate::presence::unread_flag::{RETRY_LINE, WAKE_LINE};
use crate::sessions::conversation::TurnEnd;
use crate::sessions::listing::{CallStatus, SessionInfo};
use crate::sessions::state::SessionState;
use crate::sys::clock;

const EVERYTHING: Extent = Extent { since: Some(OffsetDateTime::UNIX_EPOCH), until: None };

/// A transcript whose nth record is from second n.
struct Growing {
    _folder: tempfile::TempDir,
    path: Utf8PathBuf,
    host: &'static dyn Sessions,
    records: i64,
    transcript: Transcript,
}

fn second(n: i64) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp(n).ok()
}

impl Growing {
    fn new(host: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8PathBuf::from_path_buf(folder.path().join("t.jsonl")).unwrap();
        std::fs::write(&path, "{}\n").unwrap();
        let host = hosts::named(host).unwrap().sessions.unwrap();
        let transcript = Transcript::read(&FileStamp::of(&path).unwrap(), &[], host, EVERYTHING);
        Self { _folder: folder, path, host, records: 0, transcript }
    }

    fn line(&mut self, mut record: Value) -> String {
        self.records += 1;
        record["timestamp"] = json!(clock::Stamp::of(second(self.records).unwrap()));
        format!("{record}\n")
    }

    fn write(&mut self, bytes: &[u8]) {
        std::fs::File::options().append(true).open(&self.path).unwrap().write_all(bytes).unwrap();
        assert!(self.transcript.catch_up(&FileStamp::of(&self.path).unwrap(), self.host));
    }

    fn add<const N: usize>(&mut self, records: [Value; N]) -> SessionInfo {
        let lines: String = records.into_iter().map(|record| self.line(record)).collect();
        self.write(lines.as_bytes());
        let conversation = self.transcript.conversation.clone().unwrap();
        SessionInfo { conversation, ..SessionInfo::example(SessionState::Idle) }
    }
}

fn prompt(origin: &str, text: &str) -> Value {
    json!({"type": "user", "turnOrigin": origin, "message": {"content": text}})
}

fn say(text: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
}

fn call(id: &str, tool: &str, input: Value) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": tool, "input": input}]}})
}

fn bash(command: &str) -> Value {
    call("b", "Bash", json!({"command": command}))
}

fn error_result(id: &str, text: &str) -> Value {
    let result = json!({"type": "tool_result", "tool_use_id": id, "is_error": true, "content": text});
    json!({"type": "user", "message": {"content": [result]}})
}

fn over() -> Value {
    json!({"type": "system", "subtype": "turn_duration"})
}

fn api_error(kind: &str) -> Value {
    json!({"type": "assistant", "isApiErrorMessage": true, "error": kind, "message": {"content": "failed"}})
}

fn codex(payload: Value) -> Value {
    json!({"type": "event_msg", "payload": payload})
}

fn cause(session: &SessionInfo) -> FailureCause {
    let TurnEnd::Failed(failure) = &session.last_turn().unwrap().end else { panic!("the turn has not failed") };
    failure.cause
}

#[test]
fn a_turn_knows_what_started_it() {
    let mut claude = Growing::new("claude");
    let auto =
        json!({"type": "user", "isMeta": true, "origin": {"kind": "auto-continuation"}, "message": {"content": "go"}});
    for (record, origin) in [
        (prompt("human", "go"), Origin::Keyboard),
        (
            prompt("human", "<command-message>x</command-message><command-name>/afkswitch:afk</command-name>"),
            Origin::PresenceCommand,
        ),
        (prompt("scheduled", "/afk go"), Origin::Schedule),
        (prompt("task_notification", "done"), Origin::BackgroundTask),
        (prompt("peer", "hello"), Origin::Peer),
        (prompt("task_notification", &format!("afkswitch: {WAKE_LINE}")), Origin::Wake),
        (prompt("task_notification", RETRY_LINE), Origin::Retry),
        (auto, Origin::AutoContinue),
    ] {
        let session = claude.add([record, say("ok"), over()]);
        let turn = session.last_turn().unwrap();
        assert_eq!((turn.origin, turn.began, turn.is_headless), (origin, second(claude.records - 2), false));
        assert_eq!(session.last_typed_at(), second(1));
    }
    let mut headless = prompt("sdk", "go");
    headless["entrypoint"] = json!("sdk-cli");
    assert!(claude.add([headless, say("ok")]).last_turn().unwrap().is_headless);

    let mut rollout = Growing::new("codex");
    for (trigger, text, origin) in [
        ("user", "go", Origin::Keyboard),
        ("exec", "go", Origin::Keyboard),
        ("user", "$afk", Origin::PresenceCommand),
        ("queue", "hello", Origin::Peer),
        ("queue", WAKE_LINE, Origin::Wake),
        ("queue", RETRY_LINE, Origin::Retry),
    ] {
        let session = rollout.add([
            codex(json!({"type": "task_started", "turn_attribution": {"turn_trigger": trigger}})),
            codex(json!({"type": "item_completed", "item": {"type": "UserMessage", "content": [{"text": text}]}})),
            codex(json!({"type": "turn_aborted"})),
        ]);
        let turn = session.last_turn().unwrap();
        assert_eq!((turn.origin, turn.is_headless), (origin, trigger == "exec"));
    }
}

#[test]
fn running_only_msg_is_no_work() {
    let mut claude = Growing::new("claude");
    for (command, did_work) in [
        ("afkswitch msg wait --timeout 0", false),
        ("afkswitch msg send 'built && tested'", false),
        ("afkswitch msg wait && make", true),
        ("make; afkswitch msg send done", true),
    ] {
        let session = claude.add([prompt("peer", "go"), bash(command), say("ok"), over()]);
        assert_eq!(session.last_turn().map(|turn| (turn.did_work, turn.ran_msg)), Some((did_work, true)), "{command}");
    }
}

#[test]
fn errors_count_from_the_first_since_a_request_succeeded() {
    let mut claude = Growing::new("claude");
    let session = claude.add([prompt("human", "go"), api_error("server_error"), over()]);
    assert_eq!((cause(&session), session.conversation.first_error_at), (FailureCause::Passing, second(2)));
    let session = claude.add([prompt("task_notification", RETRY_LINE), api_error("billing_error")]);
    assert_eq!((cause(&session), session.conversation.first_error_at), (FailureCause::Other, second(2)));
    let session = claude.add([prompt("human", "go"), bash("ls"), api_error("server_error")]);
    assert_eq!(session.conversation.first_error_at, second(8));
}

#[test]
fn a_limit_has_its_reset_and_what_follows_it() {
    let limit = |resets_at, then| FailureCause::UsageLimit { resets_at: second(resets_at), then };
    let at_limit = |resets_at: i64| {
        let mut error = api_error("rate_limit");
        error["quotaLimits"] = json!({"status": "rejected", "resetsAt": resets_at});
        error
    };
    let notice = json!({"type": "system", "subtype": "informational", "content": "set to continue automatically"});
    let mut claude = Growing::new("claude");
    assert_eq!(cause(&claude.add([prompt("human", "go"), at_limit(900)])), limit(900, AfterLimit::Stays));
    assert_eq!(cause(&claude.add([notice, over()])), limit(900, AfterLimit::Continues));
    assert_eq!(cause(&claude.add([prompt("peer", "go"), at_limit(900)])), limit(900, AfterLimit::Continues));
    assert_eq!(cause(&claude.add([prompt("peer", "go"), at_limit(9000)])), limit(9000, AfterLimit::Stays));

    let mut rollout = Growing::new("codex");
    let windows = json!({"primary": {"used_percent": 100.0, "resets_at": 900}, "secondary": {"used_percent": 40.0, "resets_at": 9000}});
    let started = || codex(json!({"type": "task_started"}));
    let failed = |info: Value| codex(json!({"type": "task_complete", "error": {"codex_error_info": info}}));
    let count = codex(json!({"type": "token_count", "rate_limits": windows}));
    assert_eq!(
        cause(&rollout.add([started(), count, failed(json!("usage_limit_exceeded"))])),
        limit(900, AfterLimit::Stays)
    );
    assert_eq!(cause(&rollout.add([started(), failed(json!({"http_connection_failed": {}}))])), FailureCause::Passing);
    assert_eq!(cause(&rollout.add([started(), failed(json!("unauthorized"))])), FailureCause::Other);
}

#[test]
fn a_closing_question_is_kept_when_another_turn_follows_at_once() {
    let mut claude = Growing::new("claude");
    let session = claude.add([prompt("human", "go"), say("Shall I push?"), over(), prompt("peer", "hi"), bash("ls")]);
    let asking = session.last_asking_turn().unwrap();
    assert_eq!(
        (Some(asking.at), &*asking.event, &*asking.words.source),
        (second(2), "id:finished:2000:", "Shall I push?")
    );
    for _ in 0..5 {
        claude.add([prompt("scheduled", "check"), say("Nothing new."), over()]);
    }
    let mut conversation = (*claude.add([]).conversation).clone();
    conversation.forget_old_turns(2);
    assert_eq!(Vec::from_iter(conversation.turns.iter().map(|turn| turn.asks())), [true, false, false]);
}

#[test]
fn a_call_is_open_declined_or_closed() {
    let mut claude = Growing::new("claude");
    let options = json!([{"label": "Red", "description": "warm"}]);
    let ask = |id| {
        call(
            id,
            "AskUserQuestion",
            json!({"questions": [{"question": "Which?", "options": options, "multiSelect": true}]}),
        )
    };
    assert_eq!(claude.add([prompt("human", "go"), ask("1"), ask("2"), ask("3")]).call_status("1"), CallStatus::Open);
    let by_phone = format!("<tool_use_error>{DECLINED_FROM_PHONE}.</tool_use_error>");
    let session = claude.add([error_result("1", DECLINED), error_result("2", &by_phone), error_result("3", "no")]);
    let expected =
        [CallStatus::Declined(DeclinedBy::Hook), CallStatus::Declined(DeclinedBy::Phone), CallStatus::Closed];
    assert_eq!(["1", "2", "3"].map(|id| session.call_status(id)), expected);
    let [unanswered] = &session.unanswered_questions()[..] else { panic!("one dialog was declined by the hook") };
    let question = &unanswered.questions[0];
    assert_eq!((unanswered.call_id, Some(unanswered.at)), ("1", second(5)));
    assert_eq!((question.options[0].description.as_deref(), question.allows_several), (Some("warm"), true));
    assert!(claude.add([prompt("human", "red")]).unanswered_questions().is_empty());
}

#[test]
fn a_rewritten_transcript_is_read_anew() {
    let mut claude = Growing::new("claude");
    claude.add([prompt("human", "go")]);
    std::fs::write(&claude.path, "x\n".repeat(500)).unwrap();
    assert!(!claude.transcript.catch_up(&FileStamp::of(&claude.path).unwrap(), claude.host));
}

fn any_turn() -> impl Strategy<Value = Vec<Value>> {
    let steps = vec![
        vec![say("Reading.")],
        vec![say("Decided: tabs")],
        vec![bash("afkswitch msg wait"), error_result("b", "none")],
        vec![bash("make"), error_result("b", &"x".repeat(70_000))],
        vec![call("p", "Bash", json!({"command": "git push"})), error_result("p", DECLINED)],
    ];
    let ends = vec![vec![say("Done."), over()], vec![say("Push?"), over()], vec![api_error("server_error")]];
    let origins = prop::sample::select(vec!["human", "peer"]);
    (origins, prop::collection::vec(prop::sample::select(steps), 0..5), prop::sample::select(ends))
        .prop_map(|(origin, steps, end)| [vec![prompt(origin, "go")], steps.concat(), end].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The reader skips lines and may meet half a line, and neither must show in what it finds.
    #[test]
    fn reading_in_pieces_or_at_once_finds_what_parsing_every_line_does(
        turns in prop::collection::vec(any_turn(), 1..5),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..6),
    ) {
        let mut claude = Growing::new("claude");
        let text: String = turns.concat().into_iter().map(|record| claude.line(record)).collect();
        let mut expected = crate::sessions::conversation::Conversation::default();
        for record in text.lines().filter_map(|line| claude.host.events(line.as_bytes())) {
            for event in record.events {
                expected.add(event, record.at);
            }
        }
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(text.len())).chain([0, text.len()]).collect();
        cuts.sort();
        for piece in cuts.windows(2) {
            claude.write(&text.as_bytes()[piece[0]..piece[1]]);
        }
        let at_once = Transcript::read(&FileStamp::of(&claude.path).unwrap(), &[], claude.host, EVERYTHING);
        for transcript in [at_once, claude.transcript] {
            prop_assert_eq!(format!("{:?}", transcript.conversation.unwrap()), format!("{expected:?}"));
        }
    }
}
