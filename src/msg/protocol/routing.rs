//! Which session a message in the main chat is meant for.

use super::conversation::{Inbound, Via};
use super::format;
use super::ids::MessageId;
use super::main_chat::MainChat;
use super::outbox::Role;
use super::phone_command::{self, PhoneCommand, spaced};
use super::questions::Question;
use super::session_thread::SessionThread;
use super::types::Message;
use crate::sys::text;

const HOW_TO_ADDRESS: &str = "NAME: text reaches one session, and all: text reaches each. status gives the brief. \
                              pause and resume apply to all.";

/// A session that a message might be meant for.
pub struct Candidate<'a> {
    pub label: &'a str,
    /// Only the watch knows of a session that has no thread yet.
    pub thread: Option<&'a SessionThread>,
    pub is_running: bool,
}

/// What to do with one message.
#[derive(Debug, Default, PartialEq)]
pub struct Routing {
    /// The index of each candidate that gets the message, and the form in which it gets it.
    pub to: Vec<(usize, Inbound)>,
    pub answer: Option<ChatAnswer>,
    /// Whether it reached no session, and must be kept for the brief.
    pub is_unrouted: bool,
}

/// What the main chat says back.
#[derive(Debug, PartialEq)]
pub enum ChatAnswer {
    Text(String),
    /// The brief, which the protocol cannot gather by itself.
    Brief,
}

/// Routes one message of the main chat.
pub struct Router<'a> {
    pub chat: &'a MainChat,
    pub candidates: &'a [Candidate<'a>],
    pub inbound: &'a Inbound,
    pub is_watched: bool,
    /// Whether the transport has no threads, so that one session at a time holds the chat and gets its plain words.
    pub is_exclusive: bool,
}

/// Lists the running sessions, and says how to reach them.
pub fn help(labels: &[&str]) -> String {
    if labels.is_empty() {
        format!("No session is running. {HOW_TO_ADDRESS}")
    } else {
        format!("Running: {}. {HOW_TO_ADDRESS}", labels.join(", "))
    }
}

/// Whether a thread from an earlier absence can affect the routing of this message.
pub fn may_concern(thread: &SessionThread, message: &Message) -> bool {
    let is_quoted = message.quotes.as_ref().is_some_and(|quoted| thread.has_posted(quoted));
    let is_named = split_name(&message.text).is_some_and(|(name, _)| name_fit(&name, &thread.label).is_some());
    is_quoted || is_named || thread.conversation.absence.lasted_until(message.at)
}

impl Router<'_> {
    pub fn route(&self) -> Routing {
        let mut routing = self.choose();
        if self.is_stale() {
            routing.answer = None;
        }
        routing.is_unrouted = routing.to.is_empty() && self.is_worth_keeping();
        routing
    }

    fn message(&self) -> &Message {
        &self.inbound.message
    }

    fn is_stale(&self) -> bool {
        self.chat.conversation.is_stale(&self.inbound.absence)
    }

    /// A query or a tap holds no words for an agent. An exclusive transport is often the human's chat with themselves,
    /// so what they wrote there outside any absence is a note of their own.
    fn is_worth_keeping(&self) -> bool {
        let message = self.message();
        let absence = &self.chat.conversation.absence;
        let was_away = if self.is_stale() {
            absence.previous_ended.is_some_and(|ended| message.at <= ended)
        } else {
            absence.lasted_until(message.at)
        };
        let is_query = PhoneCommand::of(message).is_some_and(|command| command.is_query());
        !is_query && !message.source.is_tap() && (was_away || !self.is_exclusive)
    }

    fn choose(&self) -> Routing {
        let message = self.message();
        let known = self.known_to_human();
        let quoted = self.quoted_candidate();
        if self.names_several(&known, quoted) {
            return say("Not sent: that names or quotes more than one session. Send each a message of its own.");
        }
        if let Some(candidate) = quoted {
            return self.send(&[candidate], &message.text, Via::Thread);
        }
        if message.source.is_tap() {
            return self.threads().find_map(|(_, thread)| thread.lost_tap_advice()).map(say).unwrap_or_default();
        }
        let mut names_gone_session = false;
        if let Some((name, text)) = split_name(&message.text) {
            if name == "all" {
                return self.send_to_all(&known, &text, "Sent to");
            }
            match self.named(&name, &known)[..] {
                [] => names_gone_session = self.candidates.iter().any(|it| name_fit(&name, it.label).is_some()),
                [candidate] => return self.send(&[candidate], &text, Via::Name),
                ref several => {
                    return say(&format!(
                        "Not sent: that name fits {}. Give more of it.",
                        self.labels(several).join(", ")
                    ));
                }
            }
        }
        self.choose_without_name(&known, names_gone_session)
    }

    fn choose_without_name(&self, known: &[usize], names_gone_session: bool) -> Routing {
        let message = self.message();
        let only = self.chat_holder().or_else(|| self.only_one_left(known));
        if known.is_empty() && only.is_none() && !self.is_watched {
            return Routing::default();
        }
        match (self.command_for_chat(only), only) {
            (Some(PhoneCommand::Status), _) => Routing { answer: Some(ChatAnswer::Brief), ..Routing::default() },
            (Some(PhoneCommand::Help), _) => say(&help(&self.labels(known))),
            (Some(PhoneCommand::Pause), _) => self.send_to_all(known, &message.text, "Paused"),
            (Some(PhoneCommand::Resume), _) => self.send_to_all(known, &message.text, "Resumed"),
            // The message may be for the session that is gone, or may only start with the same word.
            (_, Some(candidate)) if names_gone_session => self.send(&[candidate], &message.text, Via::Contested),
            (_, Some(candidate)) => self.send(&[candidate], &message.text, self.via_plain_words(candidate)),
            (_, None) => {
                say(&format!("Not sent: reply in a session's thread, or name it. {}", help(&self.labels(known))))
            }
        }
    }

    /// The command that the main chat itself should carry out. With no watch and only one session, the chat is that
    /// session's thread, and the session gets every command.
    fn command_for_chat(&self, only: Option<usize>) -> Option<PhoneCommand> {
        if only.is_some() && !self.is_watched {
            return None;
        }
        let command = PhoneCommand::of(self.message())?;
        let thread = only.and_then(|candidate| self.candidates[candidate].thread);
        if thread.is_some_and(|thread| thread.could_be_answer(&command, self.message())) { None } else { Some(command) }
    }

    fn send(&self, candidates: &[usize], text: &str, via: Via) -> Routing {
        let message = Message { text: text.into(), ..self.message().clone() };
        let inbound = Inbound { message, via, absence: self.inbound.absence.clone() };
        Routing { to: candidates.iter().map(|&candidate| (candidate, inbound.clone())).collect(), ..Routing::default() }
    }

    fn send_to_all(&self, known: &[usize], text: &str, verb: &str) -> Routing {
        let answer = ChatAnswer::Text(format!("{verb} {}.", text::count(known.len(), "session")));
        Routing { answer: Some(answer), ..self.send(known, text, Via::All) }
    }

    fn labels(&self, candidates: &[usize]) -> Vec<&str> {
        candidates.iter().map(|&candidate| self.candidates[candidate].label).collect()
    }

    /// The candidates' threads that are in this chat.
    fn threads(&self) -> impl Iterator<Item = (usize, &SessionThread)> {
        let threads = self.candidates.iter().enumerate().filter_map(|(index, it)| Some((index, it.thread?)));
        threads.filter(|(_, thread)| *thread.address() == self.chat.conversation.address)
    }

    fn is_in_this_absence(&self, thread: &SessionThread) -> bool {
        *thread.absence_id() == self.chat.conversation.absence.id
    }

    /// The candidates that the human could know of when they wrote.
    fn known_to_human(&self) -> Vec<usize> {
        let message = self.message();
        let was_shown = |thread: &SessionThread| {
            let was_in_that_absence = self.is_stale() && thread.conversation.absence.lasted_until(message.at);
            *thread.address() == self.chat.conversation.address
                && (self.is_in_this_absence(thread) || was_in_that_absence)
                && thread.conversation.outbox.sent_ids().any(|post| *post < message.id)
        };
        let is_known = |it: &Candidate| (it.is_running && !self.is_stale()) || it.thread.is_some_and(was_shown);
        (0..self.candidates.len()).filter(|&index| is_known(&self.candidates[index])).collect()
    }

    fn quoted_candidate(&self) -> Option<usize> {
        let quoted = self.message().quotes.as_ref()?;
        self.threads().find(|(_, thread)| thread.has_posted(quoted)).map(|(index, _)| index)
    }

    /// Whether the message starts with a name, and another of its lines or its quote points to a different session.
    fn names_several(&self, known: &[usize], quoted: Option<usize>) -> bool {
        let meant_by = |text: &str| match split_name(text) {
            Some((name, _)) if name == "all" => known.to_vec(),
            Some((name, _)) => self.named(&name, known),
            None => Vec::new(),
        };
        let text = &self.message().text;
        let mut meant: Vec<_> = text.lines().map(meant_by).filter(|group| !group.is_empty()).collect();
        meant.extend(quoted.map(|candidate| vec![candidate]));
        meant.dedup();
        !meant_by(text).is_empty() && meant.len() > 1
    }

    /// The candidates whose labels fit the name best.
    fn named(&self, name: &str, known: &[usize]) -> Vec<usize> {
        let fit = |&candidate: &usize| name_fit(name, self.candidates[candidate].label);
        let Some(best) = known.iter().filter_map(fit).max() else { return Vec::new() };
        let fitting: Vec<_> = known.iter().copied().filter(|candidate| fit(candidate) == Some(best)).collect();
        // A session that has been replaced keeps its label, and gives way to the one that is running.
        let running: Vec<_> = fitting.iter().copied().filter(|&it| self.candidates[it].is_running).collect();
        let have_one_label = self.labels(&fitting).windows(2).all(|pair| pair[0] == pair[1]);
        if have_one_label && !running.is_empty() { running } else { fitting }
    }

    /// The only session that plain words can be for. One that has said farewell counts only if there is no other.
    fn only_one_left(&self, known: &[usize]) -> Option<usize> {
        let is_still_there = |candidate: &Candidate| {
            candidate.is_running
                || !candidate.thread.is_some_and(|thread| had_said_farewell(thread, &self.message().id))
        };
        let still_there: Vec<_> = known.iter().copied().filter(|&it| is_still_there(&self.candidates[it])).collect();
        match (known, &still_there[..]) {
            ([only], _) | (_, [only]) => Some(*only),
            _ => None,
        }
    }

    /// On an exclusive transport, the session whose header was the last one before the message, unless it had closed.
    fn chat_holder(&self) -> Option<usize> {
        if !self.is_exclusive {
            return None;
        }
        let id = &self.message().id;
        let last_header =
            |thread: &SessionThread| thread.conversation.outbox.headers.iter().rfind(|it| *it < id).cloned();
        let (holder, thread) = self
            .threads()
            .filter(|(_, thread)| self.is_in_this_absence(thread) && last_header(thread).is_some())
            .max_by_key(|(_, thread)| last_header(thread))?;
        if had_said_farewell(thread, id) { None } else { Some(holder) }
    }

    /// Plain words are contested if they may be meant for another session's question, for a later post, or for another
    /// machine that shares the chat.
    fn via_plain_words(&self, candidate: usize) -> Via {
        let Some(thread) = self.candidates[candidate].thread else { return Via::Name };
        let message = self.message();
        let others = || self.threads().filter(|(index, _)| *index != candidate).map(|(_, other)| other);
        let number = phone_command::numbered(&message.text).map(|(number, _)| number);
        let open = thread.questions.open_for(message, thread.absence_id());
        let competes = |post: &Message| {
            let opens_thread = !post.text.is_empty();
            let is_from_another_machine = opens_thread
                && !others().any(|other| other.has_posted(&post.id))
                && !self.chat.conversation.absence.is_after(post);
            let follows_question = number.is_none() && open.iter().any(|question| question.is_before(&post.id));
            post.id < message.id && !thread.has_posted(&post.id) && (is_from_another_machine || follows_question)
        };
        if others().any(|other| may_have_asked(other, message, number)) || self.chat.own_posts.iter().any(competes) {
            Via::Contested
        } else {
            Via::Thread
        }
    }
}

fn say(answer: &str) -> Routing {
    Routing { answer: Some(ChatAnswer::Text(answer.into())), ..Routing::default() }
}

/// How well a typed name fits a label. A later variant is a better fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameFit {
    ThreeLettersOrMore,
    WholeWords,
    WholeName,
}

fn name_fit(name: &str, label: &str) -> Option<NameFit> {
    if spaced(&format::name(label)) == spaced(name) || spaced(label) == spaced(name) {
        Some(NameFit::WholeName)
    } else if spaced(label).contains(&spaced(name)) {
        Some(NameFit::WholeWords)
    } else if name.chars().count() >= 3 && label.to_lowercase().contains(name) {
        Some(NameFit::ThreeLettersOrMore)
    } else {
        None
    }
}

/// Whether the phone may have shown an open question of this thread's, with this number if one is given. It errs
/// towards yes, because a post may be in doubt and the end of an absence may be known only roughly.
fn may_have_asked(thread: &SessionThread, message: &Message, number: Option<u32>) -> bool {
    let conversation = &thread.conversation;
    let is_within_absence = conversation.absence.lasted_until(message.at);
    let may_be_open = |question: &Question| {
        let is_within_its_absence = if conversation.is_stale(&question.absence) {
            message.at < conversation.absence.began
        } else {
            is_within_absence
        };
        is_within_its_absence
            && question.was_unanswered_at(&message.id)
            && number.is_none_or(|number| number == question.number)
    };
    (is_within_absence && conversation.outbox.has_question_in_doubt()) || thread.questions.list.iter().any(may_be_open)
}

/// Whether the thread was closed, with nothing left that asks for a reply, before that message.
fn had_said_farewell(thread: &SessionThread, id: &MessageId) -> bool {
    let outbox = &thread.conversation.outbox;
    thread.status.is_closed()
        && outbox.sent.back().is_none_or(|last| last.id < *id && last.role != Role::Alert)
        && !outbox.has_queued()
        && thread.unanswered().next().is_none()
}

/// "API: go on" gives "api" and "go on", and "api Q2: yes" gives "api" and "q2 yes".
pub(super) fn split_name(text: &str) -> Option<(String, String)> {
    let (lead, rest) = phone_command::bare(text).split_once([':', '：'])?;
    let lead = lead.trim().to_lowercase();
    let (name, rest) = match lead.rsplit_once(' ') {
        Some((name, number)) if phone_command::numbered(number).is_some() => {
            (name.trim(), format!("{number} {}", rest.trim()))
        }
        _ => (&*lead, rest.trim().to_owned()),
    };
    let is_an_answer = ["yes", "no", "ok", "not"].contains(&name) || phone_command::numbered(name).is_some();
    let is_name = name.chars().any(char::is_alphanumeric) && !name.contains('\n') && !is_an_answer;
    let is_url = rest.starts_with("//");
    if is_name && !rest.is_empty() && !is_url { Some((name.into(), rest)) } else { None }
}
