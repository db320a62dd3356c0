//! What the runs of one family share while a process holds its lock.

mod activity;
mod approvals;
mod budget;
mod frontend;
mod governor;
mod halt;
mod run;
mod settings;
mod teams;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use parking_lot::Mutex;

pub use self::activity::{Activity, ActivityState};
use self::approvals::ApprovalQueue;
use self::budget::BudgetLedger;
pub use self::budget::{Reservation, unpriced};
pub use self::frontend::{Answer, Frontend, Silent, Update};
pub use self::governor::{Governor, Rank, Slot, Ticket};
use self::halt::Halt;
use self::run::EventRecorder;
pub use self::run::{Run, Stopped};
pub use self::settings::{ApprovalMode, Settings};
pub use self::teams::{LoadedTeam, recorded_team};
use self::teams::{LoadedTeams, RecordedTeam};
use crate::config::{Source, Team};
use crate::journal::{Journal, Lock, Log};
use crate::model::Models;
use crate::state::RunState;
use crate::types::change::Blobs;
use crate::types::event::{Event, Pause, now};
use crate::types::id::{Digest, RunId};
use crate::types::job::Start;
use crate::types::message::ToolSpec;
use crate::types::usage::Budget;
use crate::workspace::{Masker, Secrets};

pub struct Family {
    /// The id of its root.
    pub id: RunId,
    pub journal: Journal,
    pub workspace: PathBuf,
    pub settings: Settings,
    /// The names of omni's own tools that a team file can list.
    pub listable_tools: Vec<&'static str>,
    pub governor: Arc<Governor>,
    pub budget: BudgetLedger,
    pub approvals: ApprovalQueue,
    pub halt: Halt,
    pub teams: LoadedTeams,
    pub models: Models,
    pub secrets: Arc<Secrets>,
    /// Why runs have parked, apart from approvals.
    pub pause_reasons: Mutex<Vec<Pause>>,
    recorder: Arc<EventRecorder>,
    runs: Mutex<HashMap<RunId, Weak<Run>>>,
    tool_lists: Mutex<HashMap<Digest, Arc<[ToolSpec]>>>,
}

impl Family {
    pub fn open(
        journal: &Journal,
        id: RunId,
        lock: Lock,
        workspace: PathBuf,
        settings: Settings,
        listable_tools: Vec<&'static str>,
    ) -> Result<Arc<Self>> {
        let halt = Halt::default();
        let secrets = Secrets::new(&workspace, journal.dir());
        let recorder = Arc::new(EventRecorder {
            masker: Masker::for_everyone(&secrets),
            log: journal.log(id, lock, halt.token().clone())?,
            frontend: settings.frontend.clone(),
            turn: Mutex::default(),
        });
        // The reference is weak, because otherwise a tool that outlived the family would keep the family's lock held.
        let weak = Arc::downgrade(&recorder);
        let warn = Arc::new(move |text: &str| weak.upgrade().iter().for_each(|recorder| recorder.warn(id, text)));
        Ok(Arc::new(Self {
            id,
            journal: journal.clone(),
            workspace,
            teams: LoadedTeams::new(settings.closures.clone(), warn),
            settings,
            listable_tools,
            governor: Governor::new(1),
            budget: BudgetLedger::default(),
            approvals: ApprovalQueue::default(),
            halt,
            models: Models::default(),
            secrets,
            pause_reasons: Mutex::default(),
            recorder,
            runs: Mutex::default(),
            tool_lists: Mutex::default(),
        }))
    }

    pub fn log(&self) -> &Log {
        &self.recorder.log
    }

    /// What a run's commands see as `/tmp`. It lasts through pauses, until the run ends.
    pub fn temporary_dir(&self, run: RunId) -> PathBuf {
        self.journal.family_dir(self.id).join("tmp").join(run.to_string())
    }

    pub fn show(&self, update: Update<'_>) {
        self.settings.frontend.update(update);
    }

    /// Records and shows a warning about something that went wrong but ends no run.
    pub fn warn(&self, text: &str) {
        self.recorder.warn(self.id, text);
    }

    /// Sets and records new limits for these meters, so that they also apply after a resume.
    pub fn set_budget(&self, limits: Budget) -> Result<()> {
        self.run(self.id)?.record(Event::BudgetSet(limits.clone()));
        self.budget.limit(&limits);
        Ok(())
    }

    /// Returns the shared handle of a run, loading it from the journal if nobody holds one. A caller that records
    /// events must flush before dropping the handle, or the next load could miss them.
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
        let run = Arc::new(Run::new(state, parent, self.recorder.clone(), self.halt.token()));
        runs.insert(run.id, Arc::downgrade(&run));
        Ok(run)
    }

    /// Returns the shared copy of the tool list with this digest. `first` builds it if it is not cached yet.
    pub fn shared_tools(
        &self,
        digest: Digest,
        first: impl FnOnce() -> Result<Vec<ToolSpec>>,
    ) -> Result<Arc<[ToolSpec]>> {
        Ok(match self.tool_lists.lock().entry(digest) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => entry.insert(first()?.into()).clone(),
        })
    }

    /// Records a team, and loads it.
    pub fn record_team(&self, team: Team) -> Result<Arc<LoadedTeam>> {
        let recorded = RecordedTeam { workspace: self.workspace.clone(), team: team.recordable() };
        let digest = self.log().put(serde_json::to_vec(&recorded)?);
        Ok(self.teams.insert(digest, team))
    }

    /// A team that was recorded earlier, perhaps by another process.
    pub fn team(&self, digest: Digest) -> Result<Arc<LoadedTeam>> {
        if let Some(team) = self.teams.get(digest) {
            return Ok(team);
        }
        let RecordedTeam { workspace, team } = serde_json::from_slice(&self.log().get(digest)?)?;
        Ok(self.teams.insert(digest, team.resumed(&workspace, &self.team_source(None, None))?))
    }

    /// The source from which to load another team in this family's workspace.
    pub fn team_source(&self, file: Option<PathBuf>, model: Option<String>) -> Source {
        Source { workspace: self.workspace.clone(), file, model, listable_tools: self.listable_tools.clone() }
    }
}
