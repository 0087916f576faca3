//! Who is meant by a message in the main chat.

use super::format;
use super::outbox::Role;
use super::phone_command::{self, Command, spaced};
use super::questions::Question;
use super::signals::{Inbound, Via};
use super::thread::Thread;
use super::types::{Message, MessageId, Source};
use crate::sys::text;

const HOW: &str = "NAME: text reaches one session, and all: text reaches each. status gives the brief. pause and \
                   resume apply to all.";

/// A session that the phone might mean.
pub struct Peer<'a> {
    pub label: &'a str,
    pub thread: Option<&'a Thread>,
    /// Only the watch knows of a session that has no thread.
    pub is_running: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Routing {
    /// Indexes into the peers, and the letter that each gets.
    pub to: Vec<(usize, Inbound)>,
    pub answer: Option<String>,
    pub wants_brief: bool,
    /// It reached no session, so the brief shows it.
    pub is_stray: bool,
}

pub fn help(labels: &[&str]) -> String {
    if labels.is_empty() {
        format!("No session is running. {HOW}")
    } else {
        format!("Running: {}. {HOW}", labels.join(", "))
    }
}

pub struct Router<'a> {
    pub chat: &'a Thread,
    pub peers: &'a [Peer<'a>],
    pub is_watched: bool,
    /// One session at a time holds the chat, and plain words are for it.
    pub is_exclusive: bool,
}

impl Router<'_> {
    /// What reaches no session is kept. But a chat with oneself also holds notes, written outside any absence.
    pub fn route(&self, letter: &Inbound) -> Routing {
        let (routing, stay, at) = (self.choose(letter), &self.chat.stay, letter.message.at);
        let was_away = if letter.is_stale {
            stay.last_return.is_some_and(|end| at <= end)
        } else {
            stay.ended.is_none_or(|end| at <= end)
        };
        let is_query = Command::of(&letter.message).is_some_and(|command| command.is_query());
        let is_words = !is_query && !matches!(letter.message.source, Source::Tap(_));
        Routing { is_stray: routing.to.is_empty() && (was_away || !self.is_exclusive) && is_words, ..routing }
    }

    fn choose(&self, letter: &Inbound) -> Routing {
        let message = &letter.message;
        let send = |to: &[usize], text: &str, via| {
            let letter = Inbound { message: Message { text: text.into(), ..message.clone() }, via, ..letter.clone() };
            Routing { to: to.iter().map(|&peer| (peer, letter.clone())).collect(), ..Routing::default() }
        };
        let say = |answer: String| Routing { answer: (!letter.is_stale).then_some(answer), ..Routing::default() };
        let owns =
            |peer: &Peer, mark| peer.thread.is_some_and(|thread| self.is_here(thread) && thread.has_posted(mark));
        let quoted = message.quotes.as_ref().and_then(|mark| self.peers.iter().position(|peer| owns(peer, mark)));
        let present: Vec<_> = (0..self.peers.len()).filter(|&peer| self.can_be_meant(peer, letter)).collect();
        let labels = |peers: &[usize]| peers.iter().map(|&peer| self.peers[peer].label).collect::<Vec<_>>();
        let only = self.holder(&message.mark).or_else(|| self.only(&present, &message.mark));
        let command = Command::of(message);
        let for_all = |text: &str, done: &str| Routing {
            answer: say(format!("{done} {}.", text::count(present.len(), "session"))).answer,
            ..send(&present, text, Via::All)
        };

        // Each line can name a session, and so can a quote.
        let names = message
            .text
            .lines()
            .filter_map(addressed)
            .map(|(name, _)| if name == "all" { present.clone() } else { self.named(&name, &present) });
        let starts_with_name =
            addressed(&message.text).is_some_and(|(name, _)| name == "all" || !self.named(&name, &present).is_empty());
        let mut meant: Vec<_> = names.filter(|peers| !peers.is_empty()).chain(quoted.map(|peer| vec![peer])).collect();
        meant.dedup();
        if starts_with_name && meant.len() > 1 {
            return say("Not sent: that names or quotes more than one session. Send each a message of its own.".into());
        }
        if let Some(peer) = quoted {
            return send(&[peer], &message.text, Via::Thread);
        }
        if matches!(message.source, Source::Tap(_)) {
            let hint = self.peers.iter().find_map(|peer| peer.thread?.lost_tap());
            return hint.map(|hint| say(hint.into())).unwrap_or_default();
        }
        let mut is_for_another = false;
        if let Some((name, text)) = addressed(&message.text) {
            match self.named(&name, &present)[..] {
                _ if name == "all" => return for_all(&text, "Sent to"),
                [] => is_for_another = !self.named(&name, &Vec::from_iter(0..self.peers.len())).is_empty(),
                [peer] => return send(&[peer], &text, Via::Name),
                ref several => {
                    let hint = format!("Not sent: that name fits {}. Give more of it.", labels(several).join(", "));
                    return say(hint);
                }
            }
        }
        let could_answer = |command: &Command| {
            let open = only
                .and_then(|peer| self.peers[peer].thread)
                .map(|only| only.questions.open_at(&message.mark, message.at));
            open.unwrap_or_default().iter().any(|question| command.could_answer(&message.text, &question.words()))
        };
        // With no watch and one session, the chat is that session's thread.
        let for_the_chat =
            command.clone().filter(|command| (self.is_watched || only.is_none()) && !could_answer(command));
        match (for_the_chat, only) {
            _ if present.is_empty() && only.is_none() && !self.is_watched => Routing::default(),
            (Some(Command::Status), _) => Routing { wants_brief: !letter.is_stale, ..Routing::default() },
            (Some(Command::Help), _) => say(help(&labels(&present))),
            (Some(Command::Pause), _) => for_all(&message.text, "Paused"),
            (Some(Command::Resume), _) => for_all(&message.text, "Resumed"),
            // It names a session that is gone, or else only starts with such a word.
            (_, Some(peer)) if is_for_another => send(&[peer], &message.text, Via::Contested),
            (_, Some(peer)) => send(&[peer], &message.text, self.via(peer, message)),
            (_, None) => say(format!("Not sent: reply in a session's thread, or name it. {}", help(&labels(&present)))),
        }
    }

    fn is_here(&self, thread: &Thread) -> bool {
        (&thread.transport, &thread.recipient) == (&self.chat.transport, &self.chat.recipient)
    }

    /// Whether the human could know of this session when they wrote.
    fn can_be_meant(&self, peer: usize, letter: &Inbound) -> bool {
        let Peer { thread, is_running, .. } = self.peers[peer];
        let was_shown = |thread: &Thread| {
            let is_current = thread.stay.absence == self.chat.stay.absence;
            let was_there = letter.is_stale && thread.stay.ended.is_none_or(|ended| letter.message.at <= ended);
            self.is_here(thread) && (is_current || was_there) && thread.posts().any(|post| *post < letter.message.mark)
        };
        (is_running && !letter.is_stale) || thread.is_some_and(was_shown)
    }

    /// A session that had said farewell, with nothing open, is meant only if there is no other.
    fn only(&self, present: &[usize], mark: &MessageId) -> Option<usize> {
        let is_there = |&&peer: &&usize| {
            self.peers[peer].is_running || !self.peers[peer].thread.is_some_and(|thread| had_left(thread, mark))
        };
        match (present, &present.iter().filter(is_there).collect::<Vec<_>>()[..]) {
            ([only], _) | (_, &[only]) => Some(*only),
            _ => None,
        }
    }

    /// The session whose header was the last one before `mark`, unless it had closed by then.
    fn holder(&self, mark: &MessageId) -> Option<usize> {
        let threads = self.peers.iter().enumerate().filter_map(|(peer, it)| Some((peer, it.thread?)));
        let is_current = |thread: &Thread| self.is_here(thread) && thread.stay.absence == self.chat.stay.absence;
        let headers = threads.filter(|(_, thread)| self.is_exclusive && is_current(thread));
        let before = |thread: &Thread| thread.last_header_before(mark).cloned();
        let (_, peer, thread) =
            headers.filter_map(|(peer, thread)| Some((before(thread)?, peer, thread))).max_by(|a, b| a.0.cmp(&b.0))?;
        (!had_left(thread, mark)).then_some(peer)
    }

    /// Plain words may be for another session's question, for a later post, or for another machine that shares the chat.
    fn via(&self, peer: usize, message: &Message) -> Via {
        let Some(thread) = self.peers[peer].thread else { return Via::Name };
        let others =
            || self.peers.iter().filter_map(|it| it.thread).filter(|it| self.is_here(it) && !std::ptr::eq(*it, thread));
        let number = phone_command::numbered(&message.text).map(|(number, _)| number);
        let has_rival = others().any(|other| may_have_asked(other, message, number));
        let open = thread.questions.open_at(&message.mark, message.at);
        let mut foreign =
            self.chat.echoes.iter().filter(|echo| echo.mark < message.mark && !thread.has_posted(&echo.mark));
        let has_echo = foreign.any(|echo| {
            let is_unknown_thread = !echo.text.is_empty() && !others().any(|other| other.has_posted(&echo.mark));
            let is_later = number.is_none() && open.iter().any(|question| question.is_before(&echo.mark));
            (is_unknown_thread && !self.chat.is_from_before(echo)) || is_later
        });
        if has_rival || has_echo { Via::Contested } else { Via::Thread }
    }

    /// The whole name, else whole words of the label, else any three letters of it or more.
    fn named(&self, name: &str, present: &[usize]) -> Vec<usize> {
        let tests: [&dyn Fn(&str) -> bool; 3] = [
            &|label| spaced(&format::name(label)) == spaced(name) || spaced(label) == spaced(name),
            &|label| spaced(label).contains(&spaced(name)),
            &|label| name.chars().count() >= 3 && label.to_lowercase().contains(name),
        ];
        let fit = |test: &&dyn Fn(&str) -> bool| {
            let fits: Vec<_> = present.iter().copied().filter(|&peer| test(self.peers[peer].label)).collect();
            // A session that was replaced keeps its label.
            let running: Vec<_> = fits.iter().copied().filter(|&peer| self.peers[peer].is_running).collect();
            let is_one_label = fits.iter().all(|&peer| self.peers[peer].label == self.peers[fits[0]].label);
            if is_one_label && !running.is_empty() { running } else { fits }
        };
        tests.iter().map(fit).find(|fits| !fits.is_empty()).unwrap_or_default()
    }
}

/// Whether the phone may have shown an open question of this thread's, with this number if there is one. It errs
/// towards yes: a post may be in doubt, and the end of an absence may be known only roughly.
fn may_have_asked(thread: &Thread, message: &Message, number: Option<u32>) -> bool {
    let is_within = thread.stay.ended.is_none_or(|ended| message.at <= ended);
    let may_be_open = |question: &Question| {
        question.is_before(&message.mark)
            && question.closed.as_ref().is_none_or(|closed| *closed > message.mark)
            && number.is_none_or(|number| number == question.number)
            && if question.is_stale { message.at < thread.stay.began } else { is_within }
    };
    (is_within && thread.outbox.has_doubt()) || thread.questions.list.iter().any(may_be_open)
}

fn had_left(thread: &Thread, mark: &MessageId) -> bool {
    thread.status.is_over()
        && thread.outbox.last_post() < *mark
        && thread.outbox.role_of(&thread.outbox.last_post()) != Some(Role::Call)
        && !thread.has_unsent()
        && thread.unanswered().count() == 0
}

/// "API: go on" gives "api" and "go on", and "api Q2: yes" gives "api" and "q2 yes".
fn addressed(text: &str) -> Option<(String, String)> {
    let (name, rest) = phone_command::bare(text).split_once([':', '：'])?;
    let (name, rest) = (name.trim().to_lowercase(), rest.trim());
    let (name, rest) = match name.rsplit_once(' ').filter(|(_, last)| phone_command::numbered(last).is_some()) {
        Some((name, number)) => (name.trim().into(), format!("{number} {rest}")),
        None => (name, rest.to_owned()),
    };
    let is_word = ["yes", "no", "ok", "not"].contains(&&*name) || phone_command::numbered(&name).is_some();
    let is_name = name.chars().any(char::is_alphanumeric) && !name.contains('\n') && !is_word;
    (is_name && !rest.is_empty() && !rest.starts_with("//")).then_some((name, rest))
}
