//! Does the effects of a step.

use std::collections::VecDeque;

use serde_json::Value;

use super::protocol::signals::{Context, Effect, Input};
use super::protocol::thread::Thread;
use super::protocol::types::Failure;
use super::transports::interface::Transport;
use crate::sys::error::{Error, Result};

/// All that lies outside one thread.
pub trait World {
    fn moment(&self) -> Result<Context>;

    fn save(&self, thread: &Thread) -> Result<()>;

    /// `None` where nothing may be sent.
    fn transport(&self) -> Option<&dyn Transport>;
}

/// Why the effects stopped short.
#[derive(Debug)]
pub enum Halt {
    /// The thread in memory is ahead of its file.
    Unsaved(Error),
    Failed(Error),
    /// The model must make this tool call.
    Call(Value),
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Unsaved(error) | Halt::Failed(error) => error,
            Halt::Call(call) => Failure::NeedsCall(call).into(),
        }
    }
}

pub fn run(thread: &mut Thread, input: Input, world: &impl World) -> Result<(), Halt> {
    let mut inputs = VecDeque::from([input]);
    while let Some(input) = inputs.pop_front() {
        for effect in thread.step(input, &world.moment().map_err(Halt::Unsaved)?) {
            match (effect, world.transport()) {
                (Effect::Save, _) => world.save(thread).map_err(Halt::Unsaved)?,
                (Effect::Send(outgoing), Some(to)) => inputs.push_back(Input::Sent(to.send(&outgoing))),
                (Effect::Find(outgoing), Some(to)) => inputs.push_back(Input::Found(to.find(&outgoing))),
                (Effect::Do(chore), Some(to)) => to.tidy(&chore),
                (Effect::Send(_) | Effect::Find(_) | Effect::Do(_), None) => {}
                (Effect::Call(call), _) => return Err(Halt::Call(call)),
                (Effect::Fail(error), _) => return Err(Halt::Failed(error)),
            }
        }
    }
    Ok(())
}
