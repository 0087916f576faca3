//! `doctor`.

mod checks;

use std::process::ExitCode;

use serde_json::json;

use super::terminal::{print, print_json};
use crate::sys::error::Result;
use crate::sys::text;

pub fn run(json: bool, phone: bool) -> Result<ExitCode> {
    let findings = checks::examine(phone)?;
    let broken = findings.iter().filter(|finding| !finding.ok).count();
    let summary =
        if broken == 0 { "Nothing is broken.".into() } else { format!("Found {}.", text::count(broken, "problem")) };
    if json {
        let error = (broken > 0).then_some("broken");
        print_json(
            &json!({"ok": broken == 0, "command": "doctor", "error": error, "message": summary, "findings": findings}),
        )?;
    } else {
        for finding in &findings {
            let fix = finding.fix.as_ref().map(|fix| format!("\n        {fix}")).unwrap_or_default();
            let mark = if finding.ok { "ok" } else { "BROKEN" };
            print(&text::lines(&format!("{mark:<8}{}: {}{fix}", finding.subject, finding.message)))?;
        }
        print(&summary)?;
        if broken == 0 {
            print(
                "If a session does not hear, restart it, or run doctor in its folder: a project can turn hooks off.",
            )?;
        }
    }
    Ok(if broken == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
