//! Which replies a command prints, and whether they count as read afterwards.

use time::OffsetDateTime;

use crate::msg::protocol::inbox::{Reply, ReplyKind};
use crate::msg::protocol::session_thread::SessionThread;
use crate::msg::store::caller::Caller;
use crate::sessions;
use crate::sys::{clock, platform, text};

/// How many bytes of replies one command prints. Claude Code shows only the first 2 KB of an output that is over 30,000
/// characters, and Codex leaves out the middle of one that is over 10,000 tokens.
const OUTPUT_BUDGET: usize = 16_000;
/// What the fields of a reply take, apart from its texts.
const FIELD_BYTES: usize = 200;
const LONGEST_QUESTION: usize = 2000;

/// The replies that one command prints.
#[derive(Default)]
pub struct Handover {
    pub replies: Vec<Reply>,
    /// Whether the last of them is only the beginning of a reply.
    pub is_last_cut: bool,
    /// How many replies are left for the next command, counting one that was cut.
    pub left: usize,
}

/// Whether the agent sees what was printed.
#[derive(PartialEq)]
pub enum Seen {
    Yes,
    Perhaps,
    No,
}

impl Handover {
    pub fn of(thread: &SessionThread, caller: &Caller) -> Self {
        let mut all = thread.replies();
        if all.iter().any(|reply| reply.kind == ReplyKind::Text)
            && let (Some(host), Some(session)) = (caller.host, &caller.owner.session)
            && let Some(asked_at) = sessions::own::last_closing_question_at(host, session)
        {
            thread.mark_before_closing_question(&mut all, clock::millis(asked_at));
        }
        Self::within_budget(all)
    }

    fn within_budget(all: Vec<Reply>) -> Self {
        let mut handover = Self { left: all.len(), ..Self::default() };
        let mut budget = OUTPUT_BUDGET;
        for mut reply in all {
            if size(&reply) > budget && !handover.replies.is_empty() {
                break;
            }
            if size(&reply) > budget {
                handover.is_last_cut = cut_to_fit(&mut reply);
            }
            budget = budget.saturating_sub(size(&reply));
            handover.replies.push(reply);
            if handover.is_last_cut {
                break;
            }
            handover.left -= 1;
        }
        handover
    }
}

/// `started` is when this command began.
pub fn was_seen(caller: &Caller, started: OffsetDateTime) -> Seen {
    let sessions = caller.host.and_then(|host| host.sessions);
    if platform::is_output_discarded() {
        Seen::No
    } else if let (Some(sessions), Some(id)) = (sessions, &caller.owner.session)
        && sessions.may_have_yielded(id, started, clock::now())
    {
        Seen::Perhaps
    } else {
        Seen::Yes
    }
}

fn size(reply: &Reply) -> usize {
    let question = reply.answers.as_ref().map(|question| &question.text);
    let texts = [&reply.text].into_iter().chain(question).chain(&reply.replying_to).chain(&reply.attachments);
    FIELD_BYTES + texts.map(|text| text::json_string(text).len()).sum::<usize>()
}

/// Returns whether the reply's own text had to be cut.
fn cut_to_fit(reply: &mut Reply) -> bool {
    if let Some(question) = &mut reply.answers {
        question.text = text::one_line(&question.text, LONGEST_QUESTION);
    }
    let length = reply.text.len();
    while size(reply) > OUTPUT_BUDGET && reply.text.len() > 1000 {
        let end = (0..reply.text.len() * 9 / 10).rfind(|&end| reply.text.is_char_boundary(end));
        reply.text.truncate(end.unwrap_or_default());
    }
    reply.text.len() < length
}
