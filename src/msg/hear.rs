//! What the human's messages do to a thread. It touches nothing outside.

use serde::{Deserialize, Serialize};

use super::phone::{self, Command};
use super::thread::{Pace, Question, Status, Thread, short};
use super::transport::Message;

const UNREADABLE: &str =
    "[The human sent an attachment, or a message that could not be decoded. Ask for it as plain text.]";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub kind: ReplyKind,
    pub text: String,
    /// Written before the open question was posted, so a "yes" here is no yes to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_question: bool,
    /// More than one post was waiting for it, so a "yes" here is no yes to any one of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ambiguous: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplyKind {
    Text,
    Switch,
    Pause,
    Resume,
    End,
}

/// What one read means for the agent.
#[derive(Debug, Default, PartialEq)]
pub struct Heard {
    pub replies: Vec<Reply>,
    pub new_pace: Option<Pace>,
}

impl Thread {
    /// Applies the human's messages. What the binary answers itself is queued, unless the human is present.
    pub fn hear(&mut self, messages: Vec<Message>, sender_distinguishable: bool, is_away: bool) -> Heard {
        let mut heard = Heard::default();
        for message in messages {
            let is_ours = !sender_distinguishable && message.has_sentinel();
            let Message { mark, text } = message;
            let is_later = |question: &Question| question.posted.as_ref().is_none_or(|posted| *posted > mark);
            if is_ours {
                let is_watch = text.is_some_and(|text| phone::is_from_watch(&text));
                self.questions.iter_mut().for_each(|question| question.is_overtaken |= is_watch && !is_later(question));
                continue;
            }
            self.backoff = 0;
            let reply = |kind, text: &str| Reply { kind, text: text.into(), before_question: false, ambiguous: false };
            let (is_readable, text) = (text.is_some(), text.unwrap_or_else(|| UNREADABLE.into()));
            let mut answer = None;
            match Command::parse(&text) {
                None if !is_readable => self.held.push(reply(ReplyKind::Text, &text)),
                None => {
                    let answered: Vec<_> = self.questions.extract_if(.., |question| !is_later(question)).collect();
                    self.held.push(Reply {
                        before_question: !self.questions.is_empty(),
                        ambiguous: answered.len() > 1 || answered.iter().any(|question| question.is_overtaken),
                        ..reply(ReplyKind::Text, &text)
                    });
                }
                Some(Command::Switch(task)) => {
                    self.questions.retain(is_later);
                    self.held.push(reply(ReplyKind::Switch, &task));
                    self.task = Some(task);
                }
                Some(Command::Pause) => {
                    self.set_status(Status::Paused);
                    heard.replies.push(reply(ReplyKind::Pause, &text));
                    answer = Some("Paused. Other replies are held until you say resume.".into());
                }
                Some(Command::Resume) => {
                    self.set_status(Status::Open);
                    heard.replies.push(reply(ReplyKind::Resume, &text));
                }
                // The thread has been opened again since.
                Some(Command::End) if mark < self.last_header => {}
                Some(Command::End) => {
                    (self.status, self.is_ended) = (Status::Closed, true);
                    self.held.push(reply(ReplyKind::End, &text));
                    answer = Some("Closed: nobody is listening here now. You are still marked away.".into());
                }
                Some(Command::Status) => answer = Some(self.status_line()),
                Some(Command::Log) if self.log.is_empty() => answer = Some("Nothing has been posted yet.".into()),
                Some(Command::Log) => answer = Some(format!("Last posts:\n• {}", self.log.join("\n• "))),
                Some(Command::Faster) => heard.new_pace = Some(Pace::Faster),
                Some(Command::Slower) => heard.new_pace = Some(Pace::Slower),
            }
            if let Some(answer) = answer.filter(|_| is_away) {
                self.queue(&answer, false);
            }
            if self.status != Status::Paused {
                heard.replies.append(&mut self.held);
            }
        }
        if self.status != Status::Paused || !is_away {
            heard.replies.append(&mut self.held);
        }
        self.pace = heard.new_pace.unwrap_or(self.pace);
        heard
    }

    fn set_status(&mut self, status: Status) {
        if self.status != Status::Closed {
            self.status = status;
        }
    }

    fn status_line(&self) -> String {
        let task = self.task.as_deref().map(|task| format!("\nTask: {}", short(task))).unwrap_or_default();
        let doing = match (self.status, self.questions.last(), self.log.last()) {
            (Status::Paused, ..) => "Paused until you say resume.".into(),
            (_, Some(question), _) => format!("Waiting on: {}", short(&question.text)),
            (_, None, Some(post)) => format!("Listening. Last post: {post}"),
            (_, None, None) => "Listening. No milestone yet.".into(),
        };
        format!("{}{task}\n{doing}", self.label)
    }
}
