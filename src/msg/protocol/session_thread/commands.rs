//! What the phone's commands, such as `pause` and `status`, do to a session's thread.

use super::{SessionThread, Status};
use crate::msg::protocol::absence::Context;
use crate::msg::protocol::conversation::{Inbound, Via};
use crate::msg::protocol::format::short;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::inbox::{Pace, Reply, ReplyKind};
use crate::msg::protocol::phone_command::{HELP, PhoneCommand};
use crate::msg::protocol::types::Message;

impl SessionThread {
    /// Whether a message that reads as this command could as well be the answer to an open question.
    pub fn could_be_answer(&self, command: &PhoneCommand, message: &Message) -> bool {
        let open = self.questions.open_for(message, self.absence_id());
        open.iter().any(|question| command.could_answer(&message.text, &question.all_words()))
    }

    pub(super) fn command_in(&self, inbound: &Inbound) -> Option<PhoneCommand> {
        let command = PhoneCommand::of(&inbound.message)?;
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
            PhoneCommand::Pause => Reply::new(inbound, ReplyKind::Pause),
            PhoneCommand::Resume => Reply::new(inbound, ReplyKind::Resume),
            PhoneCommand::End => Reply::new(inbound, ReplyKind::End),
            PhoneCommand::Stop => Reply::new(inbound, ReplyKind::Stop),
            PhoneCommand::Switch(task) => Reply { text: task, ..Reply::new(inbound, ReplyKind::Switch) },
        };
        let is_pause_or_resume = matches!(reply.kind, ReplyKind::Pause | ReplyKind::Resume);
        if is_pause_or_resume {
            if reply.id < self.last_pause_or_resume {
                return None;
            }
            self.last_pause_or_resume = reply.id.clone();
        }
        // The human has had the keyboard since a command of an earlier absence, so the agent is only told of it.
        let notice = if self.is_stale(&reply) { None } else { Some(self.apply_command(&reply).into()) };
        if is_pause_or_resume {
            self.inbox.add_ready(reply, &self.conversation.absence.id, context.now);
        } else {
            self.inbox.held.push(reply);
        }
        notice
    }

    fn apply_command(&mut self, command: &Reply) -> &'static str {
        if command.kind == ReplyKind::Switch {
            self.switch_task(&command.text, &command.id);
        }
        let (status, notice) = match command.kind {
            ReplyKind::Stop => (Status::Ended, "Closed, and the session is told to stop. You are still marked away."),
            ReplyKind::End => (Status::Ended, "Closed: nobody is listening here now. You are still marked away."),
            _ if self.status == Status::Ended => (Status::Ended, "This thread is closed, but that is passed on."),
            ReplyKind::Pause => (Status::Paused, "Paused. Other replies are held until you say resume."),
            ReplyKind::Resume => (Status::Open, "Resumed."),
            ReplyKind::Switch | ReplyKind::Text => (self.status, "That is the new task. Earlier questions are closed."),
        };
        self.status = status;
        notice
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
        let state = if self.status == Status::Paused {
            "Paused until you say resume.".into()
        } else if !open.is_empty() {
            format!("Waiting on {}", open.join("\n"))
        } else {
            let last_post = self.log.back().map_or("No milestone yet.".into(), |post| format!("Last post: {post}"));
            format!("{} {last_post}", if self.status.is_closed() { "Closed." } else { "Listening." })
        };
        format!("{}{task}\n{state}", self.label)
    }
}
