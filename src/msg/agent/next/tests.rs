use super::*;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::ids::AbsenceId;
use crate::msg::protocol::questions::{Ask, Origin};
use crate::msg::protocol::types::Message;

/// `situation` names the facts that hold.
fn next(outcome: Outcome, situation: &str) -> String {
    let has = |word| situation.split(' ').any(|it| it == word);
    let mut thread = SessionThread::new("api");
    let mut response = Response::new(outcome);
    if has("open") {
        thread.questions.add(Ask::default(), Origin::Asked, AbsenceId::default(), 0);
    }
    if has("paused") {
        thread.status = Status::Paused;
    }
    if has("reply") {
        let absence = if has("stale") { AbsenceId::earlier() } else { AbsenceId::default() };
        let kind = if has("stop") { ReplyKind::Stop } else { ReplyKind::Text };
        let reply = Reply {
            ambiguous: has("ambiguous"),
            before_question: has("before_question"),
            is_repeat: has("repeat"),
            was_at_dialog: has("dialog"),
            ..Reply::new(&Inbound { message: Message::default(), via: Via::Thread, absence }, kind)
        };
        thread.inbox.ready.push(reply.clone());
        response.handover.replies.push(reply);
    }
    response.handover.left = usize::from(has("cut"));
    response.handover.is_last_cut = has("cut");
    response.thread = Some(thread);
    if has("watched") {
        response.listener = Listener::Watch;
    }
    instruction(&response, Audience { command: "wait", is_peeking: has("peek"), host: None })
}

#[test]
fn each_situation_has_its_instruction() {
    let situations = [
        (Outcome::Sent, ""),
        (Outcome::Queued, ""),
        (Outcome::Timeout, "open"),
        (Outcome::Timeout, "open watched"),
        (Outcome::Reply, "reply"),
        (Outcome::Reply, "reply open"),
        (Outcome::Reply, "reply paused"),
        (Outcome::Reply, "reply peek"),
        (Outcome::Reply, "reply cut"),
        (Outcome::Reply, "reply stale ambiguous before_question repeat dialog"),
        (Outcome::Closed, "reply stop"),
        (Outcome::Present, "reply ambiguous"),
        (Outcome::Unopened, ""),
    ];
    let lines = situations.map(|(outcome, facts)| format!("{outcome:?} ({facts})\n  {}", next(outcome, facts)));
    insta::assert_snapshot!(lines.join("\n"));
}
