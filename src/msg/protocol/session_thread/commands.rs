//! What the phone's commands, such as `pause` and `status`, do to a session's thread.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::format::short;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::{Pace, Reply, ReplyKind};
use crate::msg::protocol::phone_command::{HELP, PhoneCommand};
use crate::msg::protocol::types::Message;

const STOPPED_AT_ONCE: &str =
    "Closed, and the session is told to stop, which ends any running command. You are still marked away.";
const STOPPED_AT_NEXT_STEP: &str = "Closed, and the session is told to stop. It hears that at its next step, so a \
    running command goes on until then. You are still marked away.";

impl SessionThread {
    /// Whether a message that reads as this command could as well be the answer to an open question.
    pub fn could_be_answer(&self, command: &PhoneCommand, message: &Message) -> bool {
        let open = self.questions.open_for(message, self.absence_id());
        open.iter().any(|question| command.could_answer(&message.text, &question.all_words()))
    }

    /// Whether a post was cut, so that "more" is the command here.
    pub fn has_more_for(&self, message: &Message) -> bool {
        self.cut_text_for(message).is_some()
    }

    pub(super) fn command_in(&self, inbound: &Inbound) -> Option<PhoneCommand> {
        let command = PhoneCommand::of(&inbound.message)?;
        match command {
            PhoneCommand::Skip => return self.is_skip_command(&inbound.message).then_some(command),
            PhoneCommand::More => return self.has_more_for(&inbound.message).then_some(command),
            _ => {}
        }
        // During a pause "resume" is always the command. As an answer it would be held, and the pause could never end.
        let ends_pause = command == PhoneCommand::Resume && self.status == Status::Paused;
        if inbound.via == Via::All || ends_pause || !self.could_be_answer(&command, &inbound.message) {
            Some(command)
        } else {
            None
        }
    }

    /// Carries out a command. Returns what afkswitch says back on the phone.
    pub(super) fn run_command(
        &mut self,
        command: PhoneCommand,
        inbound: &Inbound,
        context: &Context,
    ) -> Option<String> {
        let reply = match command {
            PhoneCommand::Status => return Some(self.describe_status()),
            PhoneCommand::Log => return Some(self.describe_log()),
            PhoneCommand::Help => {
                return Some(format!("{HELP}\nTo answer one of several questions, start with q1, q2…"));
            }
            PhoneCommand::Faster => return Some(self.set_pace(Pace::Faster, context).into()),
            PhoneCommand::Slower => return Some(self.set_pace(Pace::Slower, context).into()),
            PhoneCommand::Skip => return self.skip_dialog(&inbound.message, context),
            PhoneCommand::More => {
                self.post_in_full(&inbound.message);
                return None;
            }
            PhoneCommand::Pause => self.new_reply(inbound, ReplyKind::Pause),
            PhoneCommand::Resume => self.new_reply(inbound, ReplyKind::Resume),
            PhoneCommand::End => self.new_reply(inbound, ReplyKind::End),
            PhoneCommand::Stop => self.new_reply(inbound, ReplyKind::Stop),
            PhoneCommand::Switch(task) => Reply { text: task, ..self.new_reply(inbound, ReplyKind::Switch) },
        };
        let is_pause_or_resume = matches!(reply.kind, ReplyKind::Pause | ReplyKind::Resume);
        if is_pause_or_resume {
            if reply.id < self.last_pause_or_resume {
                return None;
            }
            self.last_pause_or_resume = reply.id.clone();
        }
        // The human has had the keyboard since a command of an earlier absence, so the agent is only told of it.
        let status_before = self.status;
        let notice = if self.is_stale(&reply) { None } else { Some(self.apply_command(&reply, context)) };
        if !is_pause_or_resume {
            self.inbox.held.push(reply);
        } else if context.is_watched && notice.is_some() {
            self.pause_or_resume_quietly(reply, status_before, inbound.via, context);
        } else {
            self.inbox.add_ready(reply, &self.conversation.absence.id, context.now);
        }
        notice
    }

    /// Under a watch a pause wakes nobody, and a resume wakes only a session that has heard of the pause.
    fn pause_or_resume_quietly(&mut self, command: Reply, status_before: Status, via: Via, context: &Context) {
        let current = &self.conversation.absence.id;
        let is_pause = |reply: &Reply| reply.kind == ReplyKind::Pause && reply.absence == *current && !reply.is_repeat;
        match (command.kind, self.inbox.ready.iter().position(is_pause)) {
            (ReplyKind::Pause, _) if status_before == Status::Paused => {}
            (ReplyKind::Pause, _) => self.inbox.ready.push(command),
            (_, Some(unheard_pause)) => {
                self.inbox.ready.remove(unheard_pause);
                if self.inbox.ready.is_empty() {
                    self.inbox.stop_waking();
                }
            }
            (_, None) if via == Via::All && status_before != Status::Paused => {}
            (_, None) => self.inbox.add_ready(command, current, context.now),
        }
    }

    fn apply_command(&mut self, command: &Reply, context: &Context) -> String {
        if command.kind == ReplyKind::Stop && context.is_away() {
            self.stopped_at = Some(context.now);
        }
        if command.kind == ReplyKind::Switch {
            self.switch_task(&command.text, &command.id);
        }
        let (status, notice) = match command.kind {
            ReplyKind::Stop if self.has_module => (Status::Ended, STOPPED_AT_ONCE),
            ReplyKind::Stop => (Status::Ended, STOPPED_AT_NEXT_STEP),
            ReplyKind::End => (Status::Ended, "Closed: nobody is listening here now. You are still marked away."),
            _ if self.status == Status::Ended => (Status::Ended, "This thread is closed, but that is passed on."),
            ReplyKind::Pause => (Status::Paused, "Paused. Other replies are held until you say resume."),
            ReplyKind::Resume => (Status::Open, "Resumed."),
            ReplyKind::Switch | ReplyKind::Text => (self.status, "That is the new task. Earlier questions are closed."),
        };
        self.status = status;
        if self.has_ended {
            self.inbox.is_delay_explained = true;
            return format!("{} has ended. That is kept for it, in case it is resumed.", self.name());
        }
        notice.into()
    }

    fn switch_task(&mut self, task: &str, id: &MessageId) {
        let earlier = self.questions.open().filter(|question| question.is_before(id));
        for number in earlier.map(|question| question.number).collect::<Vec<_>>() {
            self.close_question(number, id);
        }
        self.task = Some(task.into());
    }

    fn set_pace(&mut self, pace: Pace, context: &Context) -> &'static str {
        self.pace = pace;
        self.inbox.new_pace = Some(pace);
        if context.is_watched {
            "The watch is listening, so replies already arrive within seconds."
        } else if pace == Pace::Faster {
            "Faster: the session is told to listen all the time."
        } else {
            "Slower: the session is told to look every 30 minutes."
        }
    }

    fn describe_log(&self) -> String {
        if self.log.is_empty() {
            return "Nothing has been posted yet.".into();
        }
        let lines: String = self.log.iter().map(|post| format!("\n• {post}")).collect();
        format!("Last posts:{lines}")
    }

    fn describe_status(&self) -> String {
        let task = self.task.as_deref().map(|task| format!("\nTask: {}", short(task))).unwrap_or_default();
        let open: Vec<_> =
            self.questions.open().map(|open| format!("Q{}: {}", open.number, short(open.text()))).collect();
        let last_post = self.log.back().map_or("No milestone yet.".into(), |post| format!("Last post: {post}"));
        let state = if self.has_ended {
            format!("This session has ended. {last_post}")
        } else if self.status == Status::Paused {
            "Paused until you say resume.".into()
        } else if !open.is_empty() {
            format!("Waiting on {}", open.join("\n"))
        } else if self.open_dialog().is_some() {
            format!("At a dialog. {last_post}")
        } else {
            format!("{} {last_post}", if self.status.is_closed() { "Closed." } else { "Listening." })
        };
        format!("{}{task}\n{state}", self.name())
    }
}
