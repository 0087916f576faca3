use std::cell::RefCell;
use std::collections::HashMap;

use super::*;

const START: Millis = 1_790_000_000_000;

fn at(minutes: Millis) -> OffsetDateTime {
    clock::from_millis(START + minutes * MINUTE)
}

fn limit(reset_minutes: Millis, then: AfterLimit) -> FailureCause {
    FailureCause::UsageLimit { resets_at: Some(at(reset_minutes)), then }
}

/// What the watch does in its first hour, for a session that fails at minute 0 and again a second after each wake.
/// The human leaves at minute `left`, and the watch starts at minute `started`.
fn hour(cause: FailureCause, left: Millis, started: Millis, retries: Retries) -> Vec<String> {
    let mut session = SessionInfo::example(SessionState::Failed { error: "Oops".into(), cause, first_error_at: at(0) });
    session.at = at(0);
    let wakes = RefCell::new(HashMap::new());
    let mut reported = Vec::new();
    let mut done = Vec::new();
    for second in started * 60..3600 {
        let now = START + second * 1000;
        let absence_began = START + left * MINUTE;
        let woken_at = |id: &str| wakes.borrow().get(id).copied();
        let is_new = clock::millis(session.at) >= absence_began;
        let plan = plan(&session, &Situation { now, absence_began, is_new, retries, woken_at: &woken_at });
        if let Some(id) = plan.wake {
            wakes.borrow_mut().insert(id, now);
            session.at = clock::from_millis(now + 1000);
            done.push(format!("{} wake", second / 60));
        }
        if let Some(report) = plan.report.filter(|report| !reported.contains(&report.id)) {
            done.push(format!("{} {}", second / 60, if report.is_quiet { "post" } else { "ring" }));
            reported.push(report.id);
        }
    }
    done
}

#[test]
fn an_error_that_may_pass_gets_three_wakes_and_then_one_ring() {
    assert_eq!(hour(FailureCause::Passing, 0, 0, Retries::On), ["1 wake", "5 wake", "15 wake", "15 ring"]);
}

#[test]
fn only_times_inside_the_absence_count_and_overdue_ones_give_one_wake() {
    assert_eq!(hour(FailureCause::Passing, 3, 3, Retries::On), ["5 wake", "15 wake", "15 ring"]);
    assert_eq!(hour(FailureCause::Passing, 0, 7, Retries::On), ["7 wake", "15 wake", "15 ring"]);
    assert_eq!(hour(FailureCause::Passing, 0, 40, Retries::On), ["40 wake", "40 ring"]);
    assert_eq!(hour(FailureCause::Passing, 20, 20, Retries::On), [""; 0]);
}

#[test]
fn a_session_that_may_not_be_woken_rings_at_once_unless_it_is_paused() {
    for cause in [FailureCause::Passing, limit(30, AfterLimit::Stays)] {
        assert_eq!(hour(cause, 0, 0, Retries::Off), ["0 ring"]);
        assert_eq!(hour(cause, 0, 0, Retries::Paused), ["0 post"]);
    }
}

#[test]
fn each_kind_of_limit_gets_its_own_treatment() {
    assert_eq!(hour(limit(30, AfterLimit::Continues), 0, 0, Retries::On), ["0 post"]);
    assert_eq!(hour(limit(30, AfterLimit::MenuOpen), 0, 0, Retries::On), ["0 ring"]);
    assert_eq!(hour(limit(30, AfterLimit::Stays), 0, 0, Retries::On), ["0 post", "31 wake", "31 ring"]);
    // The human left after the limit was hit, so they know of it.
    assert_eq!(hour(limit(30, AfterLimit::Stays), 10, 10, Retries::On), ["31 wake", "31 ring"]);
    assert_eq!(hour(limit(30, AfterLimit::Overdue), 10, 35, Retries::On), ["35 ring"]);
    assert_eq!(
        hour(FailureCause::UsageLimit { resets_at: None, then: AfterLimit::Stays }, 0, 0, Retries::On),
        ["0 ring"]
    );
}

#[test]
fn any_other_error_rings_once_and_promises_nothing_of_a_reply() {
    assert_eq!(hour(FailureCause::Other, 0, 0, Retries::On), ["0 ring"]);
    let state = SessionState::Failed { error: "No credit".into(), cause: FailureCause::Other, first_error_at: at(0) };
    let situation =
        Situation { now: START, absence_began: START, is_new: true, retries: Retries::On, woken_at: &|_| None };
    assert!(!format!("{:?}", plan(&SessionInfo::example(state), &situation).report.unwrap()).contains("reply"));
}
