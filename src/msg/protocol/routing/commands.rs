//! What the phone's commands do in the main chat.

use super::{ChatAnswer, Router, Routing, help, say};
use crate::msg::protocol::conversation::Via;
use crate::msg::protocol::phone_command::{PhoneCommand, bare};
use crate::msg::protocol::session_thread::SessionThread;
use crate::sys::text;

impl Router<'_> {
    /// Gives `None` if the message is to be routed like plain words. `only` is the one session that those can be for.
    pub(super) fn run_command(&self, command: &PhoneCommand, known: &[usize], only: Option<usize>) -> Option<Routing> {
        let text = &self.message().text;
        Some(match command {
            PhoneCommand::Status => Routing { answer: Some(ChatAnswer::Brief), ..Routing::default() },
            PhoneCommand::Help => say(&self.help(known)),
            PhoneCommand::Pause => self.send_to_all(known, text, "Paused"),
            PhoneCommand::Resume => self.send_to_all(known, text, "Resumed"),
            PhoneCommand::Stop => self.stop_all(known),
            _ if only.is_some() => return None,
            PhoneCommand::Log => say(&self.last_posts()),
            PhoneCommand::Skip => self.skip().unwrap_or_else(|| say("Not sent: no session is at a dialog.")),
            PhoneCommand::More => self.more().unwrap_or_else(|| say("Not sent: no post was cut.")),
            PhoneCommand::End | PhoneCommand::Switch(_) | PhoneCommand::Faster | PhoneCommand::Slower => {
                let running = self.running(known);
                let Some(name) = self.labels(&running).first().copied() else { return Some(say(&help(&[]))) };
                let example = text::one_line(bare(text), 40);
                say(&format!(
                    "Not sent: that is for one session. Say it in its thread, or name it, as in: {name}: {example}"
                ))
            }
        })
    }

    pub(super) fn help(&self, known: &[usize]) -> String {
        help(&self.labels(&self.running(known)))
    }

    pub(super) fn send_to_all(&self, known: &[usize], text: &str, verb: &str) -> Routing {
        let running = self.running(known);
        if running.is_empty() {
            return say("Not sent: no session is running.");
        }
        let answer = ChatAnswer::Text(format!("{verb} {}.", text::count(running.len(), "session")));
        Routing { answer: Some(answer), ..self.send(&running, text, Via::All) }
    }

    fn running(&self, known: &[usize]) -> Vec<usize> {
        known.iter().copied().filter(|&candidate| !self.candidates[candidate].has_ended()).collect()
    }

    fn stop_all(&self, known: &[usize]) -> Routing {
        let mut routing = self.send_to_all(known, &self.message().text, "Sent stop to");
        let mut slow = self.running(known);
        slow.retain(|&candidate| !self.candidates[candidate].has_module);
        if let (Some(ChatAnswer::Text(answer)), false) = (&mut routing.answer, slow.is_empty()) {
            let labels = self.labels(&slow).join(", ");
            *answer += &format!(" In {labels} it is heard at the next step, so a running command goes on until then.");
        }
        routing
    }

    fn current_threads(&self) -> impl Iterator<Item = (usize, &SessionThread)> {
        self.threads().filter(|(_, thread)| self.is_in_this_absence(thread))
    }

    fn last_posts(&self) -> String {
        let line = |(_, thread): (usize, &SessionThread)| {
            let post = thread.log.back().filter(|_| thread.logged_at >= thread.conversation.absence.began)?;
            Some(format!("\n• {}: {}", thread.name(), text::one_line(post, 160)))
        };
        let lines: String = self.current_threads().filter_map(line).collect();
        if lines.is_empty() { "No session has posted yet.".into() } else { format!("Each session's last post:{lines}") }
    }

    /// Sends `skip` as a reply to the last dialog that was posted before it, in whichever thread.
    fn skip(&self) -> Option<Routing> {
        let message = self.message();
        let posts =
            self.current_threads().filter_map(|(index, thread)| Some((thread.last_dialog_post(message)?, index)));
        let (post, candidate) = posts.max_by_key(|(post, _)| &post.id)?;
        let mut routing = self.send(&[candidate], "/skip", Via::Name);
        for (_, inbound) in &mut routing.to {
            inbound.message.quotes = Some(post.id.clone());
        }
        Some(routing)
    }

    /// Sends `more` to the session whose post was the last to be cut.
    fn more(&self) -> Option<Routing> {
        let message = self.message();
        let with_more = self.current_threads().filter(|(_, thread)| thread.has_more_for(message));
        let (candidate, _) = with_more.max_by_key(|(_, thread)| thread.last_cut_post(message))?;
        Some(self.send(&[candidate], &message.text, Via::Name))
    }
}
