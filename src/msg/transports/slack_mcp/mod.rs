//! Slack through its MCP server. The host holds the token, so the model makes each call, and the binary reads the
//! result from the session's transcript. Only a call with our own arguments counts.

mod markdown;
mod page;
mod setup;
mod tools;

use self::page::{Page, PageEntry};
use self::tools::{READ, SEND, ThreadRead};
use super::config::Config;
use super::interface::{ChatBatch, Kind, Reading, Scope, Transport};
use super::slack::{ids, message};
use crate::host_api::tool_use::ToolUse;
use crate::msg::protocol::ids::{MessageId, ThreadId};
use crate::msg::protocol::types::{Cursor, Destination, Failure, Message, Millis, Outgoing, Posted, Source};
use crate::msg::tool_uses;
use crate::sys::clock;
use crate::sys::error::{Error, ErrorCode, Result};

pub static KIND: Kind = Kind {
    name: "slack-mcp",
    file: "slack.json",
    is_exclusive: false,
    reading: Reading::ThroughModel,
    connect,
    flags: setup::flags,
    set_up: setup::set_up,
    no_reply: "",
};

/// A post that has gone wrong this often is dropped, so that those behind it get out.
const TRIES: usize = 4;
/// An older read says nothing about now: a "no" may have followed its "yes".
const FRESH: Millis = 120_000;
/// How far back the transcript is searched. It covers all pages of one read, and the gap between Slack's clock and ours.
const HOUR: Millis = 3_600_000;

struct SlackMcp {
    /// A conversation, or the human's own ID for their DM with themselves.
    channel: String,
    host: Option<String>,
}

fn connect(config: &Config) -> Result<Box<dyn Transport>> {
    let channel = config.optional("channel_id", ids::CHANNEL, |typed| ids::id(typed, "DCGUW"))?;
    Ok(Box::new(SlackMcp {
        channel: channel.map_or_else(|| config.required("user_id", ids::USER, ids::user), Ok)?,
        host: config.optional("workspace_host", "a host name, such as acme.slack.com", ids::host)?,
    }))
}

/// The entries of every page, once the model has fetched them all, and the id of the last call.
fn pages(first: &ThreadRead, uses: &[ToolUse], used: &[String]) -> Result<(Vec<PageEntry>, String), Failure> {
    let start_over = |problem| tools::needs(READ, first.arguments(), problem);
    let (mut request, mut entries, mut later) = (first.clone(), Vec::new(), uses);
    loop {
        // The last such call, and only after the page before it.
        let Some(index) = later.iter().rposition(|call| request.is(call)) else {
            return Err(tools::needs(READ, request.arguments(), None));
        };
        let call = &later[index];
        later = &later[index + 1..];
        let text = match &call.result {
            Err(error) if tools::is_gone(error) => return Err(Failure::ThreadGone),
            Err(error) => return Err(start_over(Some(tools::failed(READ, error)))),
            Ok(text) => text,
        };
        match page::parse(text, &request.parent).map_err(|why| start_over(Some(tools::unreadable(READ, why, text))))? {
            Page::Forged if request.is_one_by_one => {
                return Err(start_over(Some(tools::unreadable(READ, "its replies cannot be told apart", text))));
            }
            Page::Forged => (request, entries) = (first.one_by_one(), Vec::new()),
            Page::Read(read, Some(_)) if read.iter().all(|entry| entries.contains(entry)) => {
                return Err(start_over(Some(tools::unreadable(READ, "its pages do not end", text))));
            }
            Page::Read(read, Some(cursor)) => {
                entries.extend(read);
                request.cursor = Some(cursor);
            }
            Page::Read(..) if used.contains(&call.id) || clock::now_millis() - clock::millis(call.at) > FRESH => {
                return Err(start_over(None));
            }
            Page::Read(read, _) => return Ok((entries.into_iter().chain(read).collect(), call.id.clone())),
        }
    }
}

impl Transport for SlackMcp {
    fn check(&self) -> Result<(), Failure> {
        Ok(tool_uses::check()?)
    }

    fn send(&self, outgoing: &Outgoing) -> Result<Posted, Failure> {
        self.check()?;
        Err(tools::needs(SEND, tools::post(&self.channel, outgoing), None))
    }

    /// Asks for the call again by itself, so that the search still starts at the first try and sees a late write.
    fn find(&self, outgoing: &Outgoing) -> Result<Option<Posted>, Failure> {
        let wanted = tools::post(&self.channel, outgoing);
        let is_there = |call: &&ToolUse| tools::agree(&call.arguments, &wanted, &["channel_id", "thread_ts"]);
        let has_words = |call: &&ToolUse| tools::agree(&call.arguments, &wanted, &["message"]);
        let uses = tool_uses::since(outgoing.tried_at, &[SEND])?;
        let tries: Vec<_> = uses.iter().filter(|call| is_there(call) || has_words(call)).collect();
        let is_new = !matches!(outgoing.to, Destination::Thread { .. });
        // Whatever was asked under this number, a reply to it may be to the other words.
        let is_misquoted = |call: &&ToolUse| call.result.is_ok() && is_there(call) && !has_words(call);
        let exact = tries.iter().copied().filter(is_there).filter(has_words);
        if let Some(text) = exact.clone().find_map(|call| call.result.as_ref().ok()) {
            let unreadable = || Failure::Unknowable(tools::unreadable(SEND, "it names no message", text));
            let (channel, ts) = tools::posted(text).ok_or_else(unreadable)?;
            return Ok(Some(Posted {
                thread: is_new.then(|| tools::thread_id(&channel, &ts)),
                id: MessageId::new(ts),
            }));
        }
        let error = exact.filter_map(|call| call.result.as_ref().err()).next_back();
        let altered = || {
            let what = format!("{SEND} was called with other arguments, so the post does not count");
            Error::new(ErrorCode::SendFailed, what, "Run the command again, and copy `call.arguments` exactly.")
        };
        let problem = error.map(|error| tools::failed(SEND, error));
        Err(match error {
            _ if outgoing.post.notify && !is_new && tries.iter().any(is_misquoted) => Failure::Refused(altered()),
            Some(error) if !is_new && tools::is_gone(error) => Failure::ThreadGone,
            _ if tries.len() >= TRIES => Failure::Refused(problem.unwrap_or_else(altered)),
            _ => tools::needs(SEND, wanted, problem),
        })
    }

    fn read_thread(&self, thread: &ThreadId, cursor: &mut Cursor) -> Result<Vec<Message>, Failure> {
        let request = ThreadRead::after(thread, &cursor.after);
        let since = message::millis(&request.oldest).min(clock::now_millis()) - HOUR;
        let uses = tool_uses::since(since, &[SEND, READ])?;
        let (mut entries, id) = pages(&request, &uses, &cursor.seen)?;
        entries.retain(|entry| entry.ts > request.oldest);
        entries.sort_by(|a, b| a.ts.cmp(&b.ts));
        entries.dedup_by(|a, b| a.ts == b.ts);
        if let Some(last) = entries.last() {
            cursor.after = last.ts.clone();
        }
        cursor.seen = vec![id];

        // Posts come from the human's account, and a model must not be able to answer itself.
        let sent = uses.iter().filter(|call| call.tool.ends_with(SEND));
        let sent: Vec<_> = sent.filter_map(|call| Some(tools::posted(call.result.as_ref().ok()?)?.1)).collect();
        let mut messages: Vec<_> = entries.iter().filter_map(|entry| entry.message(sent.contains(&entry.ts))).collect();
        // A call that was made twice says nothing new.
        messages.dedup_by(|a, b| (a.source, b.source) == (Source::Ours, Source::Ours) && a.text == b.text);
        Ok(messages)
    }

    /// The main chat is not read. It would cost another turn at each read, and the DM is the human's own notepad.
    fn read_chat(&self, _scope: &Scope, _cursor: &mut Cursor) -> Result<ChatBatch, Failure> {
        Ok(ChatBatch::default())
    }

    fn recipient(&self) -> &str {
        &self.channel
    }

    fn thread_url(&self, thread: &ThreadId) -> Option<String> {
        let (channel, ts) = tools::place(thread);
        Some(format!("https://{}/archives/{channel}/p{}", self.host.as_ref()?, ts.replace('.', "")))
    }
}
