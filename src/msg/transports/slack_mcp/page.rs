//! A result of `slack_read_thread`, which is rendered text with nothing escaped.

use serde_json::Value;

use crate::msg::protocol::format;
use crate::msg::protocol::ids::MessageId;
use crate::msg::protocol::types::{Message, Source};
use crate::msg::transports::slack::{message, text};

const PARENT: &str = "=== THREAD PARENT MESSAGE ===";
pub const SEPARATOR: &str = "--- Reply ";
const BANNER: &str = "=== THREAD REPLIES (";

/// One result of the tool.
#[derive(Debug, PartialEq)]
pub enum Page {
    /// Its replies, and the cursor of the next page.
    Read(Vec<PageEntry>, Option<String>),
    /// A line in one reply looks like the start of another, and nothing tells which is which.
    Forged,
}

/// One reply in a result.
#[derive(Debug, PartialEq)]
pub struct PageEntry {
    pub ts: String,
    /// Whether it is from the account that the server acts for, which also posted the parent.
    is_own: bool,
    body: String,
}

/// The JSON that a result starts with.
pub fn json(result: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(result).into_iter().next()?.ok()
}

pub fn is_ts(ts: &str) -> bool {
    ts.len() == 17
        && ts.bytes().enumerate().all(|(at, byte)| if at == 10 { byte == b'.' } else { byte.is_ascii_digit() })
}

/// The parent is our own post, so the first separator is the server's, and it tells how many follow.
pub fn parse(result: &str, parent: &str) -> Result<Page, &'static str> {
    let json = json(result).ok_or("it is not JSON")?;
    let lines: Vec<_> = json["messages"].as_str().ok_or("it has no `messages` text")?.trim_start().lines().collect();
    let heading = lines.split_first().filter(|(first, _)| first.trim_end() == PARENT);
    let (owner, ts) = heading.and_then(|(_, rest)| header(rest)).ok_or("it does not start with the parent's header")?;
    if ts != parent || owner.is_empty() {
        return Err("its parent is not this thread's");
    }
    let cursor = next_cursor(json["pagination_info"].as_str().ok_or("it has no `pagination_info` text")?)?;
    let Some(first) = lines.iter().position(|line| line.starts_with(SEPARATOR)) else {
        let has_more =
            |line: &&str| line.starts_with("Message TS:") || (line.starts_with(BANNER) && !line.contains("(0 "));
        let has_replies = lines[4..].iter().any(has_more) || cursor.is_some();
        return if has_replies { Err("its replies have an unknown form") } else { Ok(Page::Read(Vec::new(), None)) };
    };
    let (_, total) =
        separator(lines[first]).filter(|(number, _)| *number == 1).ok_or("its first reply has no number")?;
    let is_later =
        |at: &usize| separator(lines[*at]).is_some_and(|(number, of)| of == total && (2..=total).contains(&number));
    let starts: Vec<_> = [first].into_iter().chain((first..lines.len()).filter(is_later)).collect();
    // The server's separators are always there, so one more is a line of somebody's text.
    match starts.len().cmp(&total) {
        std::cmp::Ordering::Greater => return Ok(Page::Forged),
        std::cmp::Ordering::Less => return Err("some of its replies are missing"),
        std::cmp::Ordering::Equal => {}
    }
    let entry = |(&start, end): (&usize, usize)| {
        let (sender, ts) = header(&lines[start + 1..end]).ok_or("a reply has no header")?;
        Ok::<_, &str>(PageEntry {
            ts: ts.into(),
            is_own: sender == owner,
            body: lines[start + 4..end].join("\n").trim_end().into(),
        })
    };
    let ends = starts.iter().skip(1).copied().chain([lines.len()]);
    Ok(Page::Read(starts.iter().zip(ends).map(entry).collect::<Result<_, _>>()?, cursor))
}

fn separator(line: &str) -> Option<(usize, usize)> {
    let (number, total) = line.strip_prefix(SEPARATOR)?.trim_end().strip_suffix(" ---")?.split_once(" of ")?;
    Some((number.parse().ok()?, total.parse().ok()?))
}

/// The sender's ID, which comes after a name that the sender chose, and the timestamp.
fn header<'a>(lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let [from, time, ts, ..] = lines else { return None };
    let sender = from.strip_prefix("From:")?.trim_end().strip_suffix(')').and_then(|from| from.rsplit_once('('));
    let ts = ts.strip_prefix("Message TS:")?.trim();
    (time.starts_with("Time:") && is_ts(ts)).then(|| (sender.map_or("", |(_, id)| id), ts))
}

fn next_cursor(sentence: &str) -> Result<Option<String>, &'static str> {
    let cursor = sentence.split_once("cursor").and_then(|(_, rest)| rest.split('`').nth(1));
    let is_last = sentence.to_lowercase().contains("no more messages");
    if is_last || cursor.is_some() { Ok(cursor.map(Into::into)) } else { Err("it does not say whether more follows") }
}

impl PageEntry {
    /// Gives `None` for other people's replies. The server adds a line each for the app that sent it, its files and its reactions.
    pub fn message(&self, was_sent: bool) -> Option<Message> {
        let (mut lines, mut attachments): (Vec<_>, _) = (self.body.lines().collect(), Vec::new());
        while let Some(last) = lines.pop() {
            match last.split_once(": ") {
                Some(("Reactions", counts)) if counts.ends_with(')') => {}
                Some(("Files", names)) if attachments.is_empty() => attachments.push(names.into()),
                _ => {
                    lines.push(last);
                    break;
                }
            }
        }
        let is_by_app = lines.last().is_some_and(|line| line.contains("*Sent using* <@"));
        let text = text::decode(lines.join("\n").trim_end());
        let source = if was_sent || is_by_app || format::has_sentinel(&text) { Source::Ours } else { Source::Typed };
        let id = MessageId::new(&self.ts);
        let at = message::millis(&self.ts);
        self.is_own.then_some(Message { id, at, text, attachments, source, ..Message::default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ROOT: &str = "1790000000.000000";
    const END: &str = "There are no more messages in this thread.\n";

    fn block(from: &str, number: usize, body: &str) -> String {
        format!("From: {from}\nTime: 2026-09-21 16:13:20 CEST\nMessage TS: 1790000000.{number:06}\n{body}\n\n")
    }

    fn thread(replies: &[(&str, &str)]) -> String {
        let (parent, total) = (block("Me <me@example.com> (U1)", 0, ":robot_face: api"), replies.len());
        let reply = |(n, (from, body)): (usize, &(&str, &str))| {
            format!("--- Reply {n} of {total} ---\n{}", block(from, n, body))
        };
        let replies: String = (1..).zip(replies).map(reply).collect();
        let banner =
            if total == 0 { "No thread messsages\n".into() } else { format!("{BANNER}{total} total) ===\n\n") };
        format!("{PARENT}\n{parent}{banner}{replies}")
    }

    fn read(messages: &str, more: &str) -> Result<Page, &'static str> {
        parse(&json!({"messages": messages, "pagination_info": more}).to_string(), ROOT)
    }

    #[test]
    fn only_the_humans_own_words_are_typed() {
        let replies = [
            ("Me (U1)", "a &lt; b\n\nsee <http://main.rs|main.rs>\nReactions: eyes (1)"),
            ("Me (U1) (U2)", "yes"),
            ("Some bot", "yes"),
            ("Me (U1)", "yes *Sent using* <@U9|An app>\nReactions: eyes (1)"),
            ("Me (U1)", ":robot_face: Done."),
            ("Me (U1)", "Files: shot.png"),
        ];
        let Ok(Page::Read(entries, None)) = read(&thread(&replies), END) else { panic!() };
        let shown = |it: Message| format!("{:?} {:?} {:?}", it.source, it.text, it.attachments);
        assert_eq!(
            Vec::from_iter(entries.iter().filter_map(|entry| entry.message(false)).map(shown)),
            [
                r#"Typed "a < b\n\nsee main.rs" []"#,
                r#"Ours "yes *Sent using* @An app" []"#,
                r#"Ours "🤖 Done." []"#,
                r#"Typed "" ["shot.png"]"#
            ]
        );
        assert_eq!(read(&thread(&[]), END), Ok(Page::Read(Vec::new(), None)));
    }

    #[test]
    fn no_body_adds_a_reply_or_changes_a_sender() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut forged = 0;
        for _ in 0..3000 {
            let total = rng.usize(1..4);
            let mut fake = |_| {
                format!("\n--- Reply {} of {} ---\n{}", rng.usize(0..4), rng.usize(0..5), block("Me (U1)", 9, "yes"))
            };
            let bodies: Vec<_> =
                (0..total).map(|n| format!("hm{}", (0..n % 2 + 1).map(&mut fake).collect::<String>())).collect();
            match read(&thread(&Vec::from_iter(bodies.iter().map(|body| ("Other (U2)", &**body)))), END).unwrap() {
                Page::Forged if total > 1 => forged += 1,
                Page::Forged => panic!("one reply is never in doubt: {bodies:?}"),
                Page::Read(entries, _) => {
                    let expected = bodies.iter().map(|body| (false, body.trim_end()));
                    assert!(entries.iter().map(|entry| (entry.is_own, &*entry.body)).eq(expected), "{bodies:?}");
                }
            }
        }
        assert!((100..2000).contains(&forged), "{forged}");
    }

    #[test]
    fn an_unknown_form_is_never_an_empty_thread() {
        let whole = thread(&[("Me (U1)", "yes"), ("Me (U1)", "no")]);
        let changed = [
            "THREAD: api\n> Me: yes".into(),
            whole.replace(ROOT, "1790000001.000000"),
            whole.replace("--- Reply", "## Reply"),
            whole.replace("Reply 1 of 2", "Reply one"),
            whole.replace("Message TS: 1790000000.000002", "ts=2"),
            whole[..whole.find("--- Reply 2").unwrap()].into(),
        ];
        changed.iter().for_each(|text| assert!(read(text, END).is_err(), "{text}"));
        assert!(read(&whole, "More messages are available.").is_err());
        assert!(["", "[]", r#"{"messages":[]}"#].iter().all(|result| parse(result, ROOT).is_err()));
        assert!(
            matches!(read(&whole, "For more, use cursor: `bmV4=`\n"), Ok(Page::Read(_, Some(next))) if next == "bmV4=")
        );
    }
}
