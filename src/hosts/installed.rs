//! What is installed in the hosts, read back from their files, so that no record of it can go stale.

use crate::host_api::host::Host;
use crate::host_api::setup::StandbySupport;
use crate::install::invocation::{Invocation, Job};
use crate::install::layout::{Layout, Options};
use crate::install::plan::Plan;
use crate::install::programs::Programs;
use crate::install::rules::Rules;
use crate::presence::{state, unread_flag};
use crate::sys::env;
use crate::sys::error::{Error, Result};

/// One host, for the user or for the current repository.
pub struct Site {
    pub host: &'static Host,
    /// The choices of the install that is there, or else the defaults.
    pub options: Options,
    pub is_installed: bool,
    /// A cloned repository can hold a folder that looks like ours, with links to any file.
    pub is_safe_to_refresh: bool,
}

impl Site {
    pub fn read(host: &'static Host, programs: &Programs, project: bool) -> Result<Self> {
        let mut options = Options::new(programs.clone(), project);
        let layout = host.setup.layout(&options)?;
        let found = layout.found().unwrap_or_default();
        // A plugin names its programs in code, which only its host's module can read.
        let probed = host.setup.probes(&layout).unwrap_or_default().into_iter().map(|probe| probe.program);
        let paths = found.iter().map(|found| found.program.clone()).chain(probed);
        let paths: Vec<_> = paths.filter(|path| path.is_absolute()).collect();
        // Another spelling of the same file would only cost the host's trust in our hooks.
        options.programs = programs.as_installed(&paths);
        options.switch = host.setup.has_switch(&layout);
        options.decline_dialogs = count(&found, Job::Decline) > 0;
        options.messaging = has_messaging();
        options.standby = env::state_dir().is_ok_and(|dir| state::has_watch(&dir));
        let is_installed = layout.is_installed() || (!project && host.setup.is_from_marketplace());
        Ok(Self { host, options, is_installed, is_safe_to_refresh: !(project && layout.has_links()) })
    }

    pub fn layout(&self) -> Result<Layout> {
        self.host.setup.layout(&self.options)
    }

    /// The edits that bring it up to date.
    pub fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        self.layout()?.install(&mut plan)?;
        Ok(plan)
    }

    pub fn can_decline(&self) -> bool {
        let layout = self.host.setup.layout(&Options { decline_dialogs: true, ..self.options.clone() });
        layout.is_ok_and(|layout| count(&layout.wanted(), Job::Decline) > 0)
    }

    /// Whether it was installed before messaging was set up. The wake hooks of an earlier release still work.
    pub fn lacks_ring(&self) -> bool {
        self.layout().is_ok_and(|layout| {
            count(&layout.found().unwrap_or_default(), Job::Ring) == 0 && count(&layout.wanted(), Job::Ring) > 0
        })
    }

    fn standby(&self) -> StandbySupport {
        self.layout().map_or(StandbySupport::Unsupported, |layout| self.host.setup.standby(&layout))
    }

    fn lacks_standby(&self) -> bool {
        self.options.standby && self.standby() == StandbySupport::Missing
    }

    /// Its options without the parts that `messaging_gaps` reports as missing.
    pub fn options_without_gaps(&self) -> Options {
        Options {
            messaging: self.options.messaging && !self.lacks_ring(),
            standby: self.options.standby && !self.lacks_standby(),
            ..self.options.clone()
        }
    }
}

fn count(invocations: &[Invocation], job: Job) -> usize {
    invocations.iter().filter(|invocation| invocation.job == job).count()
}

fn has_messaging() -> bool {
    env::state_dir().is_ok_and(|dir| state::has_messaging(&dir))
}

/// Every install that can be seen from the current folder.
pub fn sites(programs: &Programs) -> Result<Vec<Site>> {
    let mut sites = Vec::new();
    for &host in super::ALL {
        let user = Site::read(host, programs, false)?;
        let hooks_file = |site: &Site| site.layout().ok().map(|layout| layout.hooks_file);
        // The current folder may be no project, or the very one that holds the user's settings.
        let project = host.setup.has_projects().then(|| Site::read(host, programs, true).ok()).flatten();
        let project = project.filter(|project| project.is_installed && hooks_file(project) != hooks_file(&user));
        sites.extend([user].into_iter().filter(|user| user.is_installed).chain(project));
    }
    Ok(sites)
}

/// The allow rules of each host in use, and whether it has them all.
pub fn rules(sites: &[Site]) -> Vec<(&'static Host, Rules, Result<bool>)> {
    let is_in_use =
        |host: &Host| sites.iter().any(|site| site.host == host) || (!host.is_experimental && host.setup.is_found());
    let with_rules = |&host: &&'static Host| {
        let rules = host.setup.rules().ok()??;
        let mut plan = Plan::default();
        let is_current = rules.set(&mut plan, true).map(|()| plan.is_empty());
        Some((host, rules, is_current))
    };
    super::ALL.iter().filter(|host| is_in_use(host)).filter_map(with_rules).collect()
}

/// Brings every install up to date with messaging on. `allow` adds the allow rules too, and takes the human's yes.
#[cfg(feature = "msg")]
pub fn plan_messaging(allow: bool) -> Result<Plan> {
    let mut sites = sites(&Programs::find()?)?;
    let mut plan = Plan::default();
    for site in sites.iter_mut().filter(|site| site.is_safe_to_refresh) {
        site.options.messaging = true;
        plan.extend(site.plan()?);
    }
    rules(&sites).iter().filter(|_| allow).try_for_each(|(_, rules, _)| rules.set(&mut plan, true))?;
    Ok(plan)
}

/// A host can watch a session's unread flag only in a folder that exists when the session starts.
#[cfg(feature = "msg")]
pub fn create_unread_flag_folder() -> Result<()> {
    crate::sys::files::create_private_folder(&unread_flag::folder(&env::state_dir()?))
}

/// What keeps a host from using messaging, once that is set up. It reads a few small files and starts no process.
pub fn messaging_gaps() -> Vec<Error> {
    if !has_messaging() {
        return Vec::new();
    }
    let sites = Programs::find().and_then(|programs| sites(&programs)).unwrap_or_default();
    let gap = |host: &Host, what: &str, command: &str| {
        Error::broken(format!("{} lacks {what}", host.title), format!("Run `afkswitch {command}`."))
    };
    let mut gaps = Vec::new();
    for (host, _, is_current) in rules(&sites) {
        match is_current {
            Ok(true) => {}
            Ok(false) => gaps.push(gap(host, "the allow rules, so `afkswitch msg` would stall there", "msg allow")),
            Err(error) => gaps.push(error),
        }
    }
    for site in &sites {
        if site.lacks_ring() {
            gaps.push(gap(site.host, "the hooks by which a reply wakes a session", "msg allow"));
        }
        if site.lacks_standby() {
            gaps.push(gap(site.host, "what starts the watch when you leave, and keeps it running", "install"));
        }
    }
    let rings = unread_flag::folder(&env::state_dir().unwrap_or_default());
    let has_wake_hook = |site: &Site| site.host.waking.is_some_and(|waking| waking.parse_hook.is_some());
    if !rings.is_dir() && sites.iter().any(|site| has_wake_hook(site) && !site.lacks_ring()) {
        let what = format!("{rings} is missing, so a reply cannot wake an idle session");
        gaps.push(Error::broken(what, "Run `afkswitch install`, and restart running sessions."));
    }
    gaps
}

/// Whether a session of this host, if it has started since the install, starts a standby for the watch by itself.
#[cfg(feature = "msg")]
pub fn holds_standby(host: &Host) -> bool {
    let sites = Programs::find().and_then(|programs| sites(&programs)).unwrap_or_default();
    sites.iter().any(|site| site.host == host && site.standby() == StandbySupport::Installed)
}

#[cfg(feature = "msg")]
pub fn lacks_rules(host: &Host) -> bool {
    let mut plan = Plan::default();
    host.setup.rules().ok().flatten().is_some_and(|rules| rules.set(&mut plan, true).is_ok() && !plan.is_empty())
}

#[cfg(feature = "msg")]
pub fn lacks_ring(host: &Host) -> bool {
    let sites = Programs::find().and_then(|programs| sites(&programs)).unwrap_or_default();
    sites.iter().any(|site| site.host == host && site.lacks_ring())
}
