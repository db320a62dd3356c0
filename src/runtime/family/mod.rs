//! What the runs of one family share while a process holds its lock.

pub mod activity;
pub mod approvals;
pub mod budget;
pub mod frontend;
pub mod governor;
pub mod run;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::activity::{Activity, ActivityState};
use self::approvals::ApprovalQueue;
pub use self::approvals::{ApprovalMode, Question};
use self::budget::BudgetLedger;
pub use self::budget::unpriced;
pub use self::frontend::{Answer, Frontend, Silent, Update};
pub use self::governor::{Governor, Rank, Slot, Ticket};
use self::run::EventRecorder;
pub use self::run::{Run, Stopped};
use super::jobs::ProgramApi;
use super::workdir::FamilyFolders;
use crate::config::Team;
use crate::journal::{Journal, Lock, Log};
use crate::model::Models;
use crate::state::RunState;
use crate::tools::{Closure, TeamTools};
use crate::types::change::Blobs;
use crate::types::event::{Event, Pause, now};
use crate::types::id::{Digest, RunId};
use crate::types::job::Start;
use crate::types::message::ToolSpec;
use crate::types::usage::Budget;
use crate::workspace::{Masker, Secrets};

/// How one process drives a family. A resume may choose differently.
#[derive(Clone)]
pub struct Settings {
    pub frontend: Arc<dyn Frontend>,
    pub approvals: ApprovalMode,
    /// Wait for decisions from elsewhere, where otherwise the family would pause.
    pub linger: bool,
    pub timeout: Option<Duration>,
    pub jobs: Option<usize>,
    /// Laid over the limits that the family has.
    pub budget: Budget,
    pub closures: HashMap<String, Closure>,
    /// Without one, no program can run.
    pub program_api: Option<ProgramApi>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            frontend: Arc::new(Silent),
            approvals: ApprovalMode::Pause,
            linger: false,
            timeout: None,
            jobs: None,
            budget: Budget::new(),
            closures: HashMap::new(),
            program_api: None,
        }
    }
}

pub struct Family {
    pub id: RunId,
    pub journal: Journal,
    pub workspace: PathBuf,
    pub settings: Settings,
    pub governor: Arc<Governor>,
    pub budget: BudgetLedger,
    pub approvals: ApprovalQueue,
    pub models: Models,
    pub secrets: Arc<Secrets>,
    /// Why runs have parked, apart from approvals.
    pub obstacles: Mutex<Vec<Pause>>,
    recorder: Arc<EventRecorder>,
    runs: Mutex<HashMap<RunId, Weak<Run>>>,
    teams: Mutex<HashMap<Digest, Arc<LoadedTeam>>>,
    tool_lists: Mutex<HashMap<Digest, Arc<[ToolSpec]>>>,
    halt: CancellationToken,
    pub paused_by: OnceLock<Pause>,
    pub fault: Mutex<Option<anyhow::Error>>,
}

/// A team at work: what was recorded, and the servers and skills that its agents share.
pub struct LoadedTeam {
    pub digest: Digest,
    pub team: Arc<Team>,
    pub tools: Arc<TeamTools>,
}

/// A team with the workspace that it was loaded in, so that its paths can follow the workspace when it moves.
#[derive(serde::Serialize, serde::Deserialize)]
struct RecordedTeam {
    workspace: PathBuf,
    team: Team,
}

/// The team that `run` was started with, with its paths where its workspace is now.
pub fn recorded_team(journal: &Journal, run: RunId) -> Result<Team> {
    let start = journal.start_of(run)?.with_context(|| format!("there is no run {run}"))?;
    let RecordedTeam { workspace, mut team } = serde_json::from_slice(&journal.blob(start.family, start.team)?)?;
    team.relocate(&workspace, &journal.workspace_of(start.family)?);
    Ok(team)
}

impl Family {
    pub fn open(journal: &Journal, id: RunId, lock: Lock, workspace: PathBuf, settings: Settings) -> Result<Self> {
        let halt = CancellationToken::new();
        let secrets = Secrets::new(&workspace, journal.dir());
        let recorder = EventRecorder {
            masker: Masker::for_everyone(&secrets),
            log: journal.log(id, lock, halt.clone())?,
            frontend: settings.frontend.clone(),
            turn: <_>::default(),
        };
        Ok(Self {
            id,
            journal: journal.clone(),
            workspace,
            settings,
            governor: Governor::new(1),
            budget: BudgetLedger::default(),
            approvals: ApprovalQueue::default(),
            models: Models::default(),
            secrets,
            obstacles: Mutex::default(),
            recorder: Arc::new(recorder),
            runs: Mutex::default(),
            teams: Mutex::default(),
            tool_lists: Mutex::default(),
            halt,
            paused_by: OnceLock::new(),
            fault: Mutex::default(),
        })
    }

    pub fn log(&self) -> &Log {
        &self.recorder.log
    }

    pub fn folders(&self) -> FamilyFolders<'_> {
        FamilyFolders { journal: &self.journal, family: self.id, workspace: &self.workspace }
    }

    /// What a run's commands see as `/tmp`. It lasts through pauses, until the run ends.
    pub fn temporary_dir(&self, run: RunId) -> PathBuf {
        self.journal.family_dir(self.id).join("tmp").join(run.to_string())
    }

    pub fn show(&self, update: Update<'_>) {
        self.settings.frontend.update(update);
    }

    /// Stops every run so that it can be resumed.
    pub fn interrupt(&self, why: Pause) {
        _ = self.paused_by.set(why);
        self.halt.cancel();
    }

    /// Likewise, for a fault that is no run's doing. Driving then ends with this error.
    pub fn abort(&self, error: anyhow::Error) {
        self.fault.lock().get_or_insert(error);
        self.halt.cancel();
    }

    /// Tells the person, now or in the trace, of something that went wrong but ends no run.
    pub fn warn(&self, text: &str) {
        self.recorder.warn(self.id, text);
    }

    pub fn is_halted(&self) -> bool {
        self.halt.is_cancelled()
    }

    /// The one handle on a run. Whoever records on it flushes before letting go, since the next may be read back.
    pub fn run(&self, id: RunId) -> Result<Arc<Run>> {
        self.find(id)?.with_context(|| format!("there is no run {id}"))
    }

    pub fn find(&self, id: RunId) -> Result<Option<Arc<Run>>> {
        if let Some(run) = self.runs.lock().get(&id).and_then(Weak::upgrade) {
            return Ok(Some(run));
        }
        self.journal.state(id)?.map(|state| self.adopt(state)).transpose()
    }

    pub fn begin(&self, id: RunId, start: Start) -> Result<Arc<Run>> {
        let start = Arc::new(start);
        let run = self.adopt(RunState::new(id, start.clone(), now()))?;
        run.record(Event::Started(start));
        Ok(run)
    }

    fn adopt(&self, state: RunState) -> Result<Arc<Run>> {
        let parent = state.start.parent.map(|parent| self.run(parent)).transpose()?;
        let mut runs = self.runs.lock();
        if let Some(run) = runs.get(&state.id).and_then(Weak::upgrade) {
            return Ok(run);
        }
        if runs.len() == runs.capacity() {
            runs.retain(|_, run| run.strong_count() > 0);
            let live = runs.len();
            runs.reserve(live);
        }
        let run = Arc::new(Run::new(state, parent, self.recorder.clone(), &self.halt));
        runs.insert(run.id, Arc::downgrade(&run));
        Ok(run)
    }

    /// The one copy of a list of tools, however many agents have it. `first` gives it the first time.
    pub fn shared_tools(
        &self,
        digest: Digest,
        first: impl FnOnce() -> Result<Vec<ToolSpec>>,
    ) -> Result<Arc<[ToolSpec]>> {
        Ok(match self.tool_lists.lock().entry(digest) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(workdir) => workdir.insert(first()?.into()).clone(),
        })
    }

    /// Records a team, and readies it.
    pub fn record_team(&self, team: Team) -> Result<Arc<LoadedTeam>> {
        let recorded = RecordedTeam { workspace: self.workspace.clone(), team: team.recordable() };
        let digest = self.log().put(serde_json::to_vec(&recorded)?);
        Ok(self.keep_team(digest, team))
    }

    pub fn loaded(&self, digest: Digest) -> Result<Arc<LoadedTeam>> {
        if let Some(loaded) = self.teams.lock().get(&digest) {
            return Ok(loaded.clone());
        }
        let RecordedTeam { workspace, team } = serde_json::from_slice(&self.log().get(digest)?)?;
        Ok(self.keep_team(digest, team.resumed(&workspace, &self.workspace)?))
    }

    fn keep_team(&self, digest: Digest, team: Team) -> Arc<LoadedTeam> {
        let team = Arc::new(team);
        let recorder = Arc::downgrade(&self.recorder);
        let root = self.id;
        // Weakly, or a tool that outlived the family would keep it locked.
        let warn = Arc::new(move |text: &str| recorder.upgrade().iter().for_each(|it| it.warn(root, text)));
        let tools = || TeamTools::new(team.clone(), self.settings.closures.clone(), warn);
        let loaded = || Arc::new(LoadedTeam { digest, tools: tools(), team: team.clone() });
        self.teams.lock().entry(digest).or_insert_with(loaded).clone()
    }

    pub async fn close_teams(&self) {
        let teams = std::mem::take(&mut *self.teams.lock());
        futures::future::join_all(teams.values().map(|loaded| loaded.tools.close())).await;
    }
}
