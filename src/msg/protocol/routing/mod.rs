//! Which session a message in the main chat is meant for.

mod commands;

use super::conversation::{Inbound, Via};
use super::ids::MessageId;
use super::main_chat::MainChat;
use super::outbox::Role;
use super::phone_command::{self, PhoneCommand};
use super::questions::Question;
use super::session_thread::SessionThread;
use super::types::Message;
use super::{names, quotes};
use crate::sys::text;

const HOW_TO_ADDRESS: &str = "Write \"NAME: your words\" to reach one session, or \"all: your words\" to reach each. \
                              Send status to see what needs you, or pause, resume or stop for all sessions.";

const TWO_HAVE_ASKED: &str = "Not sent: a session of that name has ended with a question open, and another has taken its \
                              place. Reply to the post that you mean.";

/// A session that a message might be meant for.
pub struct Candidate<'a> {
    pub label: &'a str,
    /// The name that its posts show.
    pub name: String,
    /// Only the watch knows of a session that has no thread yet.
    pub thread: Option<&'a SessionThread>,
    pub is_running: bool,
    /// Whether a `stop` ends its running command.
    pub has_module: bool,
}

impl Candidate<'_> {
    fn fit(&self, name: &str) -> Option<names::Fit> {
        names::fit(name, self.label, &self.name)
    }

    fn has_ended(&self) -> bool {
        !self.is_running && self.thread.is_some_and(|thread| thread.has_ended)
    }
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
    let is_named =
        names::split(&message.text).is_some_and(|(name, _)| names::fit(&name, &thread.label, &thread.name()).is_some());
    is_quoted || is_named || thread.conversation.absence.lasted_until(message.at)
}

impl Router<'_> {
    pub fn route(&self) -> Routing {
        let threads: Vec<_> = self.threads().map(|(_, thread)| thread).collect();
        let mut inbound = self.inbound.clone();
        let had_accidental_quote = std::mem::take(&mut inbound.message.is_quote_doubtful)
            && quotes::may_be_accidental(&inbound.message, &threads, Some(self.chat));
        if had_accidental_quote {
            inbound.message.quotes = None;
        }
        let mut routing = Router { inbound: &inbound, ..*self }.choose(had_accidental_quote);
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

    /// Most commands, and a tap, hold no words for an agent. An exclusive transport is often the human's chat with themselves,
    /// so what they wrote there outside any absence is a note of their own.
    fn is_worth_keeping(&self) -> bool {
        let message = self.message();
        let absence = &self.chat.conversation.absence;
        let was_away = if self.is_stale() {
            absence.previous_ended.is_some_and(|ended| message.at <= ended)
        } else {
            absence.lasted_until(message.at)
        };
        let is_idle_command = PhoneCommand::of(message).is_some_and(|command| command.is_of_no_use_later());
        !is_idle_command && !message.source.is_tap() && (was_away || !self.is_exclusive)
    }

    /// `had_accidental_quote` says that the message came with a quote that Android may have added, now removed.
    fn choose(&self, had_accidental_quote: bool) -> Routing {
        let message = self.message();
        let holders = self.holders_of_edited_reply();
        if !holders.is_empty() {
            return self.send(&holders, &message.text, Via::Name);
        }
        let known = self.known_to_human();
        let quoted = self.quoted_candidate();
        if self.names_several(&known, quoted) {
            return say("Not sent: that names or quotes more than one session. Send each a message of its own.");
        }
        if let Some(refusal) = self.refuse_unknown_name(&known, quoted) {
            return refusal;
        }
        if let Some(candidate) = quoted {
            let words = names::split(&message.text).filter(|(name, _)| self.candidates[candidate].fit(name).is_some());
            return self.send(&[candidate], words.as_ref().map_or(&message.text, |(_, words)| words), Via::Thread);
        }
        if message.source.is_tap() {
            return self.threads().find_map(|(_, thread)| thread.lost_tap_advice()).map(say).unwrap_or_default();
        }
        if let Some((name, text)) = names::split(&message.text) {
            if name == "all" {
                return self.send_to_all(&known, &text, "Sent to");
            }
            match self.named(&name, &known)[..] {
                [] => {}
                [candidate] => return self.send_by_name(candidate, &text),
                ref several if self.may_answer_replaced(several) => return say(TWO_HAVE_ASKED),
                ref several => {
                    let labels = self.labels(several).join(", ");
                    return say(&format!("Not sent: that name fits {labels}. Give more of it."));
                }
            }
        }
        if let (true, Some(candidate)) = (had_accidental_quote, self.only_one_with_that_number()) {
            return self.send(&[candidate], &message.text, Via::Name);
        }
        self.choose_without_name(&known)
    }

    fn choose_without_name(&self, known: &[usize]) -> Routing {
        let message = self.message();
        let only = self.chat_holder().or_else(|| self.only_one_left(known));
        if known.is_empty() && only.is_none() && !self.is_watched {
            return Routing::default();
        }
        if let Some(routing) = self.command_for_chat(only).and_then(|it| self.run_command(&it, known, only)) {
            return routing;
        }
        match only {
            Some(candidate) => self.send(&[candidate], &message.text, self.via_plain_words(candidate)),
            None => say(&format!("Not sent: reply to a session's post, or name it. {}", self.help(known))),
        }
    }

    /// A message that starts with what may be the name of a session that is not here must reach no other.
    fn refuse_unknown_name(&self, known: &[usize], quoted: Option<usize>) -> Option<Routing> {
        let text = &self.message().text;
        let (name, _) = names::split(text)?;
        let is_known = name == "all"
            || !self.named(&name, known).is_empty()
            || quoted.is_some_and(|candidate| self.candidates[candidate].fit(&name).is_some());
        let could_be_one =
            names::could_be_a_session(&name, text) || self.candidates.iter().any(|it| it.fit(&name).is_some());
        if is_known || !could_be_one || (known.is_empty() && !self.is_watched) {
            return None;
        }
        let name = text::one_line(&name, 40);
        let whereabouts = if self.is_watched { "is running" } else { "is listening" };
        Some(say(&format!("Not sent: no session called \"{name}\" {whereabouts}. {}", self.help(known))))
    }

    fn holders_of_edited_reply(&self) -> Vec<usize> {
        let edited = self.message().edit_of.as_ref();
        let holds = |thread: &SessionThread| thread.editable_replies().any(|reply| Some(&reply.id) == edited);
        self.threads().filter(|(_, thread)| holds(thread)).map(|(index, _)| index).collect()
    }

    fn only_one_with_that_number(&self) -> Option<usize> {
        let (number, _) = phone_command::numbered(&self.message().text)?;
        let mut asking = self.threads().filter(|(_, thread)| may_have_asked(thread, self.message(), Some(number)));
        asking.next().filter(|_| asking.next().is_none()).map(|(index, _)| index)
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

    /// The message as a session gets it.
    fn inbound_for_session(&self, text: &str, via: Via) -> Inbound {
        let message = Message { text: text.into(), ..self.message().clone() };
        Inbound { message, via, absence: self.inbound.absence.clone() }
    }

    fn send(&self, candidates: &[usize], text: &str, via: Via) -> Routing {
        let inbound = self.inbound_for_session(text, via);
        Routing { to: candidates.iter().map(|&candidate| (candidate, inbound.clone())).collect(), ..Routing::default() }
    }

    /// Sends a message that names its session. A quote of the main chat's own post, or of the human's last message there,
    /// is removed, because it cannot point to a question. Any other quote may be of a question that was never confirmed.
    fn send_by_name(&self, candidate: usize, text: &str) -> Routing {
        let chat = &self.chat.conversation;
        let mut inbound = self.inbound_for_session(text, Via::Name);
        inbound.message.quotes.take_if(|id| chat.outbox.find_sent(id).is_some() || *id == chat.last_heard);
        Routing { to: vec![(candidate, inbound)], ..Routing::default() }
    }

    fn labels(&self, candidates: &[usize]) -> Vec<&str> {
        candidates.iter().map(|&candidate| &*self.candidates[candidate].name).collect()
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
            // A thread may have gone on to a later absence, which the main chat has missed.
            let absence = &thread.conversation.absence;
            let was_in_that_absence =
                (self.is_stale() || message.at < absence.began) && absence.lasted_until(message.at);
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
        let meant_by = |text: &str| match names::split(text) {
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
        let fit = |&candidate: &usize| self.candidates[candidate].fit(name);
        let Some(best) = known.iter().filter_map(fit).max() else { return Vec::new() };
        let fitting: Vec<_> = known.iter().copied().filter(|candidate| fit(candidate) == Some(best)).collect();
        // A session that has been replaced keeps its label, and gives way to the one that is running.
        let running: Vec<_> = fitting.iter().copied().filter(|&it| self.candidates[it].is_running).collect();
        let worktree = |candidate: usize| names::worktree_in(self.candidates[candidate].label);
        let have_one_name = fitting.windows(2).all(|pair| worktree(pair[0]) == worktree(pair[1]));
        if have_one_name && !running.is_empty() && !self.may_answer_replaced(&fitting) { running } else { fitting }
    }

    /// Whether the message may be the answer to a question that one of these left open when it was replaced.
    fn may_answer_replaced(&self, candidates: &[usize]) -> bool {
        let message = self.message();
        let words = names::split(&message.text).map_or(message.text.clone(), |(_, words)| words);
        let number = phone_command::numbered(&words).map(|(number, _)| number);
        let mut all = candidates.iter().map(|&candidate| &self.candidates[candidate]);
        let has_asked = |it: &Candidate| it.thread.is_some_and(|thread| may_have_asked(thread, message, number));
        // Plain words can do no harm if the running session has asked nothing that they could answer.
        let is_harmless = number.is_none() && !all.clone().any(|it| it.is_running && has_asked(it));
        !is_harmless && all.any(|it| !it.is_running && has_asked(it))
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

/// Whether the phone may have shown an open question of this thread's, with this number if one is given. It errs
/// towards yes, because a post may be in doubt and the end of an absence may be known only roughly.
fn may_have_asked(thread: &SessionThread, message: &Message, number: Option<u32>) -> bool {
    let (absence, outbox) = (&thread.conversation.absence, &thread.conversation.outbox);
    let may_be_open = |question: &Question| {
        absence.may_have_lasted_until(&question.absence, message.at)
            && question.was_unanswered_at(&message.id)
            && number.is_none_or(|number| number == question.number)
    };
    (absence.lasted_until(message.at) && outbox.has_question_in_doubt())
        || thread.questions.list.iter().any(may_be_open)
}

/// Whether the thread was closed, with nothing left that asks for a reply, before that message.
fn had_said_farewell(thread: &SessionThread, id: &MessageId) -> bool {
    let outbox = &thread.conversation.outbox;
    thread.status.is_closed()
        && outbox.sent.back().is_none_or(|last| last.id < *id && last.role != Role::Alert)
        && !outbox.has_queued()
        && thread.unanswered().next().is_none()
}
