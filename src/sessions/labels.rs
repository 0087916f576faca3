//! Gives each session of a listing two labels that no other session has.

use std::collections::HashMap;

use super::listing::{Liveness, SessionInfo};
use crate::host_api::session::Activity;
use crate::sys::text;

/// Makes a label, or returns `None` if the session has nothing to make it from.
type Labeller = fn(&SessionInfo) -> Option<String>;

pub fn assign(sessions: &mut [SessionInfo]) {
    let labels = distinct(
        sessions,
        &[
            |session| Some(session.worktree.label()),
            |session| Some(format!("{} [{}]", session.worktree.label(), name(session)?)),
            |session| Some(format!("{} [{}]", session.worktree.label(), end_of_id(session)?)),
            |session| Some(format!("{} [{}]", session.worktree.label(), text::one_line(&session.id, 80))),
        ],
    );
    let short_labels = distinct(
        sessions,
        &[
            |session| Some(worktree_name(session)),
            |session| Some(session.worktree.label()),
            |session| Some(format!("{} [{}]", worktree_name(session), name(session)?)),
            |session| Some(format!("{} [{}]", worktree_name(session), end_of_id(session)?)),
            |session| Some(format!("{} [{}]", worktree_name(session), text::one_line(&session.id, 80))),
        ],
    );
    for ((session, label), short_label) in sessions.iter_mut().zip(labels).zip(short_labels) {
        session.label = label;
        session.short_label = short_label;
    }
}

/// Labels each session with the first labeller, and then with the next for as long as another has the same label.
fn distinct(sessions: &[SessionInfo], labellers: &[Labeller]) -> Vec<String> {
    let mut labels = vec![String::new(); sessions.len()];
    let mut unsettled: Vec<_> = (0..sessions.len()).collect();
    for labeller in labellers {
        for &index in &unsettled {
            if let Some(label) = labeller(&sessions[index]) {
                labels[index] = label;
            }
        }
        let mut holders = HashMap::<&str, Vec<usize>>::new();
        for (index, label) in labels.iter().enumerate() {
            holders.entry(label).or_default().push(index);
        }
        unsettled.clear();
        for mut indices in holders.into_values().filter(|indices| indices.len() > 1) {
            indices.sort_by_key(|&index| claim(&sessions[index]));
            if let [.., second, first] = indices[..]
                && claim(&sessions[first]) > claim(&sessions[second])
            {
                indices.pop();
            }
            unsettled.extend(indices);
        }
        if unsettled.is_empty() {
            break;
        }
    }
    labels
}

/// Of the sessions that share a label, one keeps it if its claim is higher than all the others'.
fn claim(session: &SessionInfo) -> u8 {
    // Just after `/clear`, the host has yet to say that the old session has ended and that the new one is alive.
    let was_cleared = session.activity == Activity::Changing && session.conversation.is_closed;
    match session.liveness {
        Liveness::Alive if !was_cleared => 2,
        Liveness::Unknown => 1,
        _ => 0,
    }
}

fn worktree_name(session: &SessionInfo) -> String {
    text::one_line(session.worktree.name(), 40)
}

fn name(session: &SessionInfo) -> Option<String> {
    session.name.as_ref().map(|name| text::one_line(name, 30))
}

/// Ids that are made from the time all start alike, so their ends tell them apart.
fn end_of_id(session: &SessionInfo) -> Option<String> {
    session.id.get(session.id.len().saturating_sub(4)..).map(|end| text::one_line(end, 4))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sessions::state::SessionState;
    use crate::sys::worktree::Worktree;

    #[test]
    fn a_short_label_has_only_what_tells_it_from_the_others() {
        let session = |(folder, branch, name, id): (&str, &str, Option<&str>, &str)| {
            let mut info = SessionInfo::example(SessionState::Idle);
            info.worktree = Worktree { root: folder.into(), branch: Some(branch.into()) };
            info.session.name = name.map(String::from);
            info.session.id = id.into();
            info
        };
        let mut sessions = [
            ("api", "main", Some("unused"), "1"),
            ("a/web", "main", None, "2"),
            ("b/web", "dark", None, "3"),
            ("db", "main", Some("migrate"), "4"),
            ("db", "main", Some("backup"), "5"),
            ("cli", "main", None, "01-aaaa"),
            ("cli", "main", None, "01-bbbb"),
        ]
        .map(session);
        assign(&mut sessions);
        let expected = ["api", "web (main)", "web (dark)", "db [migrate]", "db [backup]", "cli [aaaa]", "cli [bbbb]"];
        assert_eq!(sessions.map(|session| session.short_label), expected);
    }

    #[test]
    fn the_session_after_a_clear_has_the_plain_label_before_the_host_lists_it() {
        let mut sessions = ["old", "new"].map(|id| {
            let mut info = SessionInfo::example(SessionState::Idle);
            info.session.id = id.into();
            info
        });
        sessions[0].session.activity = Activity::Changing;
        std::sync::Arc::make_mut(&mut sessions[0].conversation).is_closed = true;
        sessions[1].liveness = Liveness::Unknown;
        assign(&mut sessions);
        assert_eq!(sessions.map(|session| session.short_label), ["api [old]", "api"]);
    }
}
