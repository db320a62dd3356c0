//! The library: load a team, give it tools, start runs and follow them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use anyhow::Result;
use futures::FutureExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::config::{self, DeclaredTool, Loaded};
use crate::fs::home;
use crate::journal::Journal;
use crate::runtime::{
    self, ApprovalMode, Detail, Family, Frontend, Launch, NewRun, Resumption, Service, Settings, Task, Update,
};
use crate::tools::Closure;
use crate::types::event::{Decision, Pause};
use crate::types::id::RunId;
use crate::types::problem::{Problem, suggest};
use crate::types::schema;
use crate::types::usage::Meter;
use crate::view::status::{PendingApproval, Report};
use crate::view::trace::{Narrator, TraceEvent};

/// A team file, ready to run in one workspace. Its runs are the same as the command line's, in the same journal.
///
/// ```no_run
/// # async fn example() -> anyhow::Result<()> {
/// let team = omni::Team::load("agents.yaml", ".")?;
/// let report = team.start("Summarise README.md").await?.wait().await?;
/// println!("{}", report.response.unwrap_or_default());
/// # Ok(())
/// # }
/// ```
pub struct Team {
    loaded: Loaded,
    workspace: PathBuf,
    state_dir: Option<PathBuf>,
    service: OnceLock<Service>,
    settings: Settings,
}

impl Team {
    /// Reads and checks a team file. Naming it is trust, as with `--team`. `OMNI_MODEL` is its default model.
    pub fn load(file: impl AsRef<Path>, workspace: impl AsRef<Path>) -> Result<Self, Problem> {
        let workspace = config::workspace(workspace.as_ref())?;
        let model = config::chosen_model(None);
        let source = runtime::team_source(workspace.clone(), Some(file.as_ref().to_owned()), model);
        let loaded = config::load(&source)?;
        Ok(Self { loaded, workspace, state_dir: None, service: OnceLock::new(), settings: Settings::default() })
    }

    /// Keeps runs in this folder, rather than where the command line does.
    pub fn state_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { state_dir: Some(folder.into()), service: OnceLock::new(), ..self }
    }

    /// What happens when the policy asks. By default the run pauses.
    pub fn approvals(mut self, mode: ApprovalMode) -> Self {
        self.settings.approvals = mode;
        self
    }

    /// Limits a meter for each run with all its children. On a resume, this replaces the run's limit.
    pub fn budget(mut self, meter: Meter, limit: f64) -> Self {
        self.settings.budget.insert(meter, limit);
        self
    }

    /// Gives `agent` a tool, and with it the workers that inherit all its tools. The team's policy governs it as
    /// `tool.local.call`.
    pub fn tool(mut self, agent: &str, tool: Tool) -> Result<Self, Problem> {
        let Tool { name, description, parameters, closure } = tool;
        let team = &mut self.loaded.team;
        config::check_tool_name(&name, &runtime::listable_tools())?;
        if team.tools.contains_key(&name) {
            return Err(Problem::new(format!("the team already has a tool `{name}`")).fix("rename one of them"));
        }
        let parameters = schema::expand(&parameters)
            .map_err(|why| Problem::new(format!("the parameters of `{name}` are not valid: {why}")))?;
        let nearest = suggest(agent, team.agents.keys().map(String::as_str));
        let unknown = || Problem::new(format!("unknown agent `{agent}`")).fix(nearest);
        let agent = Arc::make_mut(team.agents.get_mut(agent).ok_or_else(unknown)?);

        let workers = agent.workers.iter_mut().flat_map(|it| it.profiles.values_mut().chain([&mut it.plain]));
        for worker in workers.filter(|worker| agent.tools.iter().all(|tool| worker.tools.contains(tool))) {
            Arc::make_mut(worker).tools.push(name.clone());
        }
        agent.tools.push(name.clone());
        team.tools.insert(
            name.clone(),
            DeclaredTool { description, parameters, command: Vec::new(), repeatable: false, read_only: false },
        );
        self.settings.closures.insert(name, closure);
        Ok(self)
    }

    /// Starts a run on the current Tokio runtime. `task` is a string, or a [`Task`].
    pub async fn start(&self, task: impl Into<Task>) -> Result<Run> {
        let service = self.service()?;
        let (settings, events) = self.listening();
        let launch = service.start(
            NewRun { team: self.loaded.team.clone(), workspace: self.workspace.clone(), settings },
            task.into(),
        )?;
        Run::drive(service, launch, events).await
    }

    /// Continues a paused or interrupted run where it stopped, with its recorded team and this one's closures.
    pub async fn resume(&self, run: RunId) -> Result<Run> {
        let service = self.service()?;
        let (settings, events) = self.listening();
        let how = Resumption { workspace: Some(self.workspace.clone()), ..Resumption::default() };
        Run::drive(service, service.resume(run, &how, settings)?, events).await
    }

    /// Where a run stands, whichever process started it.
    pub fn report(&self, run: RunId) -> Result<Report> {
        self.service()?.report(run, Detail::Whole)
    }

    /// Lets a call that waits go ahead. A run that has paused goes on with [`Team::resume`].
    pub async fn approve(&self, approval: &PendingApproval) -> Result<()> {
        self.decide(approval, true, None).await
    }

    /// Refuses a call that waits. The model is told `reason`.
    pub async fn deny(&self, approval: &PendingApproval, reason: &str) -> Result<()> {
        self.decide(approval, false, Some(reason.to_owned())).await
    }

    async fn decide(&self, approval: &PendingApproval, approved: bool, note: Option<String>) -> Result<()> {
        let service = self.service()?;
        let asked = service.journal().approvals_like(&approval.approval_id.to_string())?.pop();
        let (id, asker) =
            asked.ok_or_else(|| Problem::new(format!("there is no approval {}", approval.approval_id)))?;
        let decision = Decision { approved, approver: home::user_name(), note, arguments: None };
        service.decide(&[(asker, id)], decision).await
    }

    fn service(&self) -> Result<&Service> {
        if let Some(service) = self.service.get() {
            return Ok(service);
        }
        let journal = Journal::open(&self.state_dir.clone().map_or_else(home::state_dir, Ok)?)?;
        Ok(self.service.get_or_init(|| Service::new(journal, None)))
    }

    fn listening(&self) -> (Settings, mpsc::UnboundedReceiver<TraceEvent>) {
        let (sender, events) = mpsc::unbounded_channel();
        let frontend = Arc::new(Listener { narrator: Mutex::default(), sender });
        (Settings { frontend, ..self.settings.clone() }, events)
    }
}

/// A Rust closure that agents can call.
pub struct Tool {
    name: String,
    description: String,
    parameters: Value,
    closure: Closure,
}

impl Tool {
    /// `parameters` is a JSON Schema or the short form, as in `json!({"country": "string"})`. Arguments are checked
    /// against it before `call` gets them. An error or a panic in `call` goes back to the model, and the run goes on.
    pub fn new<Arguments, Calling>(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        call: impl Fn(Arguments) -> Calling + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned,
        Calling: Future<Output = Result<String>> + Send + 'static,
    {
        let closure = Arc::new(move |arguments| {
            let calling = serde_json::from_value(arguments).map(&call);
            async move { calling?.await }.boxed()
        });
        Self { name: name.into(), description: description.into(), parameters, closure }
    }
}

/// A run that this process drives. Dropping the handle leaves it working.
pub struct Run {
    id: RunId,
    service: Service,
    /// Weak, because a strong reference would keep the family's lock held after the run has stopped.
    family: Weak<Family>,
    events: mpsc::UnboundedReceiver<TraceEvent>,
    driving: JoinHandle<Result<()>>,
}

impl Run {
    async fn drive(service: &Service, launch: Launch, events: mpsc::UnboundedReceiver<TraceEvent>) -> Result<Self> {
        launch.stored().await?;
        let id = launch.family().id;
        let family = Arc::downgrade(launch.family());
        Ok(Self { id, service: service.clone(), family, events, driving: tokio::spawn(launch.drive()) })
    }

    /// What [`Team::resume`] and the command line know it by.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// The next event of the run or of a child. `None` once the run has ended or paused.
    pub async fn next_event(&mut self) -> Option<TraceEvent> {
        self.events.recv().await
    }

    /// Waits until the run ends or pauses. A run that fails is no error here: see [`Report::status`].
    pub async fn wait(self) -> Result<Report> {
        drop(self.events);
        self.driving.await??;
        self.service.journal().checkpoint()?;
        self.service.report(self.id, Detail::Whole)
    }

    /// Adds a message before the agent's next step.
    pub async fn steer(&self, text: impl Into<String>) -> Result<()> {
        self.service.steer(self.id, text.into()).await
    }

    /// Stops the run so that it can be resumed.
    pub fn interrupt(&self) {
        self.family.upgrade().into_iter().for_each(|family| family.halt.interrupt(Pause::Signal));
    }

    /// Stops the run and its children for good.
    pub async fn cancel(&self) -> Result<()> {
        self.service.cancel(self.id).await.map(drop)
    }
}

struct Listener {
    narrator: Mutex<Narrator>,
    sender: mpsc::UnboundedSender<TraceEvent>,
}

impl Frontend for Listener {
    fn update(&self, update: Update<'_>) {
        match update {
            _ if self.sender.is_closed() => {}
            Update::Attached(state) => self.narrator.lock().attach(state),
            Update::Recorded(entry) => {
                self.narrator.lock().tell(entry).into_iter().for_each(|it| _ = self.sender.send(it))
            }
            _ => {}
        }
    }
}
