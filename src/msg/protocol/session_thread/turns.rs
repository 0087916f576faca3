//! The post about a finished turn: whether there is one, whether it rings, and which questions it overtakes.

use super::SessionThread;
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::format;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::outbox::{Author, QueuedPost, Role, SentPost, remember};
use crate::msg::protocol::phone_command::spaced;
use crate::msg::protocol::questions::{Ask, Origin, Question};
use crate::msg::protocol::report::{ClosingQuestion, FinishedTurn, FullText, Report};
use crate::msg::protocol::styled_text::StyledText;
use crate::msg::protocol::types::{Message, Millis};

/// For this long, words that have been posted are not posted again.
const RECENTLY_POSTED: Millis = 600_000;
/// Last words that add no more than this to a post, as "Done." does, only repeat it.
const TRIVIAL_ADDITION: usize = 12;
const REMEMBERED_TEXTS: usize = 4;
/// How many earlier turns of a backlog get a line in its post.
const BACKLOG_LINES: usize = 5;
const ALL_DONE: &str = "No session is at work now.";

impl SessionThread {
    pub(super) fn report_turn(&mut self, report: &Report, turn: &FinishedTurn, context: &Context) {
        // Anything that the agent read or asked since the previous turn's report counts as part of this turn.
        let previous_report = self.turn_reported_at;
        let (mut read_words, mut read_command) = (false, false);
        if turn.is_latest {
            (read_words, read_command) = self.inbox.read_since(previous_report);
            self.turn_reported_at = context.now;
        }
        let turn = &FinishedTurn { began: turn.began.map(|began| began.max(previous_report)), ..turn.clone() };
        let only_acknowledges = !turn.did_work && !read_words && (read_command || (turn.followed_wake && !turn.asks));
        let is_no_news = turn.is_routine && !turn.asks && !read_words;
        if only_acknowledges || is_no_news || self.question_made_from(turn.ended).is_some() {
            return;
        }
        let is_repeat = self.has_just_posted(&turn.words.text, context.now);
        let asks_anew = turn.asks && !self.questions.open().any(|open| stands_for(open, turn));
        let rings = (asks_anew || read_words || turn.is_last_at_work) && !report.is_quiet;
        if is_repeat && !asks_anew && !rings {
            return;
        }

        // The end of a turn does not overtake what was asked in that turn, unless it asks something else.
        let asked_in_turn = self.questions.open().find(|open| was_asked_in(open, turn) && !asks_anew);
        let overtakes_below = asked_in_turn.map_or(self.questions.last_number + 1, |question| question.number);
        let question = turn.question.as_ref().filter(|_| asks_anew);
        let role = match question {
            Some(question) => Role::Question(self.add_closing_question(question, turn.ended)),
            None if asks_anew || self.questions.open().any(|open| open.number < overtakes_below) => Role::Alert,
            None => Role::Notice,
        };
        let mut text = self.turn_text(turn, role, is_repeat);
        let mut full = FullText {
            report: report.id.clone(),
            words: turn.words.clone(),
            summaries: vec![turn.summary.clone()],
            is_cut: !is_repeat && format::is_too_long(&turn.words),
        };
        let backlog_rang = self.take_backlog(&mut full, &mut text);
        if turn.is_last_at_work {
            text.push(&format!("\n\n{ALL_DONE}"));
            self.conversation.all_done_at = context.now;
        }
        for post in format::styled_posts(&text, rings || backlog_rang) {
            let post = QueuedPost::new(post, role, Author::Earlier).about(&report.id);
            // A question that has no number keeps its place in the queue, and overtakes whatever is posted before it.
            let post = if asks_anew && question.is_none() { post } else { post.overtaking_below(overtakes_below) };
            self.conversation.outbox.queue.push_back(post);
        }
        self.remember_full_text(full);
        match role {
            Role::Question(number) => self.add_to_log(&format!("Q{number}: {}", turn.words.text), context.now),
            _ if is_repeat => {}
            _ => {
                self.add_to_log(if turn.words.is_empty() { "Finished a turn." } else { &turn.words.text }, context.now)
            }
        }
    }

    /// The closing question of the turn that ended then, if it became a question in this absence.
    pub fn question_made_from(&self, turn_ended: Millis) -> Option<&Question> {
        let is_current = |question: &Question| !self.conversation.is_stale(&question.absence);
        self.questions.list.iter().find(|it| it.origin == Origin::Watch && it.asked_at == turn_ended && is_current(it))
    }

    /// The words that `more` asks for: those of the post that it quotes, or else of the last post that was cut.
    pub(super) fn cut_text_for(&self, message: &Message) -> Option<&FullText> {
        let outbox = &self.conversation.outbox;
        match message.quotes.as_ref().and_then(|quoted| outbox.find_sent(quoted)) {
            Some(quoted) if quoted.about.is_some() || quoted.role != Role::Notice => self.cut_text_of(quoted),
            _ => self.cut_text_of(outbox.find_sent(self.last_cut_post(message)?)?),
        }
    }

    /// The last post that was cut, of those that the phone showed when the message was written.
    pub fn last_cut_post(&self, message: &Message) -> Option<&MessageId> {
        let mut shown = self.conversation.outbox.sent_before(&message.id);
        shown.find(|sent| self.cut_text_of(sent).is_some()).map(|sent| &sent.id)
    }

    fn cut_text_of(&self, post: &SentPost) -> Option<&FullText> {
        self.full_texts.iter().find(|full| full.is_cut && Some(&full.report) == post.about.as_ref())
    }

    pub(super) fn post_in_full(&mut self, message: &Message) {
        let Some(full) = self.cut_text_for(message) else { return };
        let mut text = StyledText::from(&*format!("{}, in full:\n\n", self.name()));
        text.append(&full.words);
        self.conversation.outbox.add(format::styled_posts(&text, false), Role::Notice, Author::Earlier);
    }

    pub(super) fn remember_full_text(&mut self, full: FullText) {
        let queue = &self.conversation.outbox.queue;
        self.full_texts.retain(|old| old.is_cut || queue.iter().any(|it| it.about.as_ref() == Some(&old.report)));
        remember(&mut self.full_texts, full, REMEMBERED_TEXTS);
    }

    /// Queues a post that waits for the human, ahead of any finished turns that are still to be sent.
    pub(super) fn queue_ahead_of_backlog(&mut self, post: QueuedPost) {
        let queue = &self.conversation.outbox.queue;
        let position = queue.len() - queue.iter().rev().take_while(|queued| self.is_backlog(queued)).count();
        self.conversation.outbox.queue.insert(position, post);
    }

    /// Whether this is the post of a finished turn that has not been tried, and asks nothing that is still open.
    fn is_backlog(&self, queued: &QueuedPost) -> bool {
        let is_turn = |full: &FullText| queued.about.as_ref() == Some(&full.report) && !full.summaries.is_empty();
        let is_open_question =
            matches!(queued.role, Role::Question(number) if self.questions.get(number).is_some_and(Question::is_open));
        let is_news = queued.overtakes_below.is_some() && !is_open_question;
        queued.tried_at.is_none() && is_news && self.full_texts.iter().any(is_turn)
    }

    /// Takes the earlier turns out of the queue, and adds them to this one. Returns whether any was to ring.
    fn take_backlog(&mut self, full: &mut FullText, text: &mut StyledText) -> bool {
        let queue = std::mem::take(&mut self.conversation.outbox.queue);
        let (backlog, others): (Vec<_>, Vec<_>) = queue.into_iter().partition(|queued| self.is_backlog(queued));
        self.conversation.outbox.queue = others.into();
        let is_taken = |old: &FullText| backlog.iter().any(|queued| queued.about.as_ref() == Some(&old.report));
        for earlier in self.full_texts.iter().rev().filter(|old| is_taken(old) && !old.words.is_empty()) {
            full.words.push("\n\nEarlier:\n");
            full.words.append(&earlier.words);
            full.summaries.extend(earlier.summaries.iter().cloned());
        }
        self.full_texts.retain(|old| !is_taken(old));
        if full.summaries.len() > 1 {
            full.words = format::at_most_storable(&full.words);
            full.is_cut = true;
            let earlier = &full.summaries[1..];
            text.push("\n\nEarlier, while the phone could not be reached:");
            for summary in earlier.iter().take(BACKLOG_LINES) {
                text.push(&format!("\n• {summary}"));
            }
            if earlier.len() > BACKLOG_LINES {
                text.push(&format!("\n• and {} before that", earlier.len() - BACKLOG_LINES));
            }
            text.push("\nReply more for all of it.");
        }
        backlog.iter().any(|queued| queued.post.notify)
    }

    fn add_closing_question(&mut self, question: &ClosingQuestion, at: Millis) -> u32 {
        self.expire_watch_questions(at);
        let ask = Ask { text: question.text.clone(), ..Ask::default() };
        self.questions.add(ask, Origin::Watch, self.absence_id().clone(), at)
    }

    /// The first line is what a lock screen shows.
    fn turn_text(&self, turn: &FinishedTurn, role: Role, is_repeat: bool) -> StyledText {
        let name = self.name();
        let words = format::shortened(&turn.words);
        let mut text = StyledText::default();
        match (role, &turn.question) {
            (Role::Question(number), Some(ClosingQuestion { sentence, .. })) => {
                text.push(&format!("{name} Q{number}: "));
                if !words.text.starts_with(sentence) {
                    text.push(&format!("{}\n\n", format::short(sentence)));
                }
                text.append(&words);
            }
            _ if words.is_empty() && turn.asks => text.push(&format!("{name} finished its turn with a question.")),
            _ if words.is_empty() => text.push(&format!("{name} finished.")),
            _ if is_repeat => text.push(&format!("{name} finished: {}", turn.summary)),
            _ => {
                text.push(&format!("{name}: "));
                if !format::starts_with_sentence(&words) && !turn.summary.is_empty() {
                    text.push(&format!("{}\n\n", turn.summary));
                }
                text.append(&words);
            }
        }
        text
    }

    fn has_just_posted(&self, words: &str, now: Millis) -> bool {
        !words.is_empty() && now - self.logged_at < RECENTLY_POSTED && repeats(words, &self.last_logged)
    }
}

/// Whether `words` say nothing that the post did not.
fn repeats(words: &str, post: &str) -> bool {
    let (words, post) = (spaced(words), spaced(post));
    let adds_little = words.contains(&post) && words.len() <= post.len() + TRIVIAL_ADDITION.min(post.len());
    let is_most_of_post = post.contains(&words) && 2 * words.len() >= post.len();
    !words.trim().is_empty() && (adds_little || is_most_of_post)
}

fn was_asked_in(question: &Question, turn: &FinishedTurn) -> bool {
    turn.began.is_some_and(|began| question.asked_at >= began)
}

/// Whether a turn's last words ask only what this open question has asked already.
fn stands_for(open: &Question, turn: &FinishedTurn) -> bool {
    let words = spaced(&turn.words.text);
    if was_asked_in(open, turn) {
        let is_named = words.contains(&format!(" q{} ", open.number));
        let sentence = turn.question.as_ref().map(|question| spaced(&question.sentence));
        let text = spaced(open.text());
        is_named || sentence.is_some_and(|sentence| text.contains(&sentence) || sentence.contains(&text))
    } else {
        open.origin == Origin::Asked && repeats(&turn.words.text, open.text())
    }
}
