//! The protocol's core: one session's thread, and what the human's messages do to it. It touches nothing outside.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::phone::{self, Command};
use super::transport::{Cursor, Kind, Mark, Message, Post};
use crate::text;

const BACKOFF_S: [u64; 5] = [60, 90, 270, 900, 1800];
const UNREADABLE: &str =
    "[The human sent an attachment, or a message that could not be decoded. Ask for it as plain text.]";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub transport: Kind,
    /// Only ever compared with the config's. Nothing is sent to it.
    pub recipient: String,
    pub absence: String,
    pub label: String,
    pub task: Option<String>,
    /// Ends the first post, so that it can be found if its confirmation is lost.
    pub tag: String,
    /// The mark of the first post, once that is confirmed.
    #[serde(rename = "thread")]
    pub root: Option<Mark>,
    pub last_post: Mark,
    pub cursor: Cursor,
    pub status: Status,
    /// Empty waits since the last reply.
    pub backoff: usize,
    pub pace: Pace,
    pub unsent: VecDeque<Unsent>,
    pub questions: Vec<Question>,
    /// Replies that came during a pause.
    pub held: Vec<Reply>,
    /// The last five posts, shortened.
    pub log: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Paused,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Usual,
    Faster,
    Slower,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    #[serde(flatten)]
    pub post: Post,
    /// The question that this post completes.
    pub asks: Option<String>,
    /// Unix time of a try whose result is unknown. Saved before the try, so that it also covers a kill.
    pub tried_at: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub posted: Option<Mark>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub kind: ReplyKind,
    pub text: String,
    /// Written before the open question was posted, so a "yes" here is no yes to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_question: bool,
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
    pub fn new(transport: Kind, recipient: &str, absence: &str, label: String, tag: String) -> Self {
        Self {
            transport,
            recipient: recipient.into(),
            absence: absence.into(),
            label,
            task: None,
            tag,
            root: None,
            last_post: Mark::new(),
            cursor: Cursor::default(),
            status: Status::Open,
            backoff: 0,
            pace: Pace::Usual,
            unsent: VecDeque::new(),
            questions: Vec::new(),
            held: Vec::new(),
            log: Vec::new(),
        }
    }

    /// Carries an open thread into a later absence. The human has had the keyboard in between.
    pub fn resume_in(&mut self, absence: &str) {
        self.absence = absence.into();
        (self.status, self.backoff) = (Status::Open, 0);
        self.questions.retain(|question| question.posted.is_none());
    }

    /// Queues a post, unless this is a retry of one that is still queued.
    pub fn queue(&mut self, text: &str, rings: bool) {
        let parts = phone::posts(text, rings);
        if !self.unsent.iter().any(|unsent| Some(&unsent.post) == parts.last()) {
            self.unsent.extend(parts.into_iter().map(|post| Unsent { post, asks: None, tried_at: None }));
        }
    }

    /// Puts the header ahead of whatever is queued, for a thread that has yet to be opened.
    pub fn queue_header(&mut self) {
        for post in phone::posts(&phone::header(&self.label, self.task.as_deref()), true) {
            self.unsent.push_front(Unsent { post, asks: None, tried_at: None });
        }
    }

    pub fn say(&mut self, words: &str) {
        self.queue(words, false);
        self.remember(words);
    }

    /// Asking an open question again only goes on waiting for its answer.
    pub fn ask(&mut self, words: &str, default: Option<&str>) {
        let text = phone::question(words, default);
        if self.questions.iter().all(|open| open.text != text) {
            self.queue(&text, true);
            self.remember(&text);
            if let Some(last) = self.unsent.back_mut() {
                last.asks = Some(text.clone());
            }
            self.questions.push(Question { text, posted: None });
        }
    }

    pub fn close(&mut self, summary: Option<&str>) {
        let farewell = "Closed: nobody is listening here now.";
        match (self.status, summary) {
            (Status::Closed, Some(summary)) if self.log.last() != Some(&short(summary)) => self.say(summary),
            (Status::Closed, _) => {}
            (_, Some(summary)) => {
                self.queue(&format!("{summary}\n{farewell}"), false);
                self.remember(summary);
            }
            (_, None) => self.queue(farewell, false),
        }
        self.status = Status::Closed;
    }

    fn remember(&mut self, words: &str) {
        if self.log.last() != Some(&short(words)) {
            self.log.push(short(words));
            self.log.drain(..self.log.len().saturating_sub(5));
        }
    }

    /// Takes the first unsent post off the queue, as posted at `mark`.
    pub fn posted(&mut self, mark: Mark) {
        let asks = self.unsent.pop_front().and_then(|unsent| unsent.asks);
        for question in self.questions.iter_mut().filter(|question| Some(&question.text) == asks.as_ref()) {
            question.posted = Some(mark.clone());
        }
        self.last_post = mark;
    }

    /// Applies the human's messages. What the binary answers itself is queued, unless the human is present.
    pub fn hear(&mut self, messages: Vec<Message>, sender_distinguishable: bool, is_away: bool) -> Heard {
        let mut heard = Heard::default();
        for Message { mark, text } in
            messages.into_iter().filter(|message| sender_distinguishable || !message.has_sentinel())
        {
            self.backoff = 0;
            let reply = |kind, text: &str| Reply { kind, text: text.into(), before_question: false };
            let (is_readable, text) = (text.is_some(), text.unwrap_or_else(|| UNREADABLE.into()));
            let is_later = |question: &Question| question.posted.as_ref().is_none_or(|posted| *posted > mark);
            let mut answer = None;
            match Command::parse(&text) {
                None if !is_readable => self.held.push(reply(ReplyKind::Text, &text)),
                None => {
                    self.questions.retain(is_later);
                    self.held
                        .push(Reply { before_question: !self.questions.is_empty(), ..reply(ReplyKind::Text, &text) });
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
                Some(Command::End) => {
                    self.status = Status::Closed;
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

    pub fn next_wake_s(&self) -> u64 {
        let last = BACKOFF_S.len() - 1;
        BACKOFF_S[if self.pace == Pace::Slower { last } else { self.backoff.saturating_sub(1).min(last) }]
    }
}

fn short(words: &str) -> String {
    text::one_line(words, 300)
}
