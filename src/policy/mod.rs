//! Decides whether an action is allowed, needs approval or is denied. It does no I/O.

mod command;
mod grant;
mod pattern;
mod rule;
mod ruling;
mod secret;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::command::{Line, Match};
pub use self::grant::{grant_covers, grant_scope};
pub use self::rule::Rule;
pub use self::ruling::{Effect, Ruling};
pub use self::secret::{has_secrets_among_settings, is_mostly_secrets, is_secret};
use crate::types::action::{Action, Capability};

/// What decides when none of an agent's rules matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GovernanceProfile {
    #[default]
    PermissiveDev,
    InteractiveDev,
    StrictProduction,
}

impl GovernanceProfile {
    pub fn name(self) -> &'static str {
        match self {
            Self::PermissiveDev => "permissive-dev",
            Self::InteractiveDev => "interactive-dev",
            Self::StrictProduction => "strict-production",
        }
    }

    fn rule_on(self, action: &Action) -> Ruling {
        use Capability::*;
        let effect = match (self, action.capability) {
            (Self::StrictProduction, _) | (_, SecretRead) => Effect::Deny,
            (_, HostExec) => Effect::Ask,
            (Self::PermissiveDev, _) | (_, Read | Write | Move | LocalTool) => Effect::Allow,
            (_, Exec) if action.in_worktree => Effect::Allow,
            (_, Exec | Spawn | Delete | McpTool) => Effect::Ask,
        };
        Ruling { effect, by: self.name().to_owned(), reason: None }
    }
}

/// Rules that can only make a decision stricter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restrictions {
    pub deny: Vec<Rule>,
    pub ask: Vec<Rule>,
}

impl Restrictions {
    pub fn is_empty(&self) -> bool {
        self.deny.is_empty() && self.ask.is_empty()
    }

    pub fn rules(&self) -> impl Iterator<Item = (Effect, &Rule)> {
        self.deny.iter().map(|rule| (Effect::Deny, rule)).chain(self.ask.iter().map(|rule| (Effect::Ask, rule)))
    }

    /// Adds the rules of `other` that are not here yet.
    pub fn absorb(&mut self, other: &Self) {
        for (ours, theirs) in [(&mut self.deny, &other.deny), (&mut self.ask, &other.ask)] {
            let new: Vec<Rule> = theirs.iter().filter(|rule| !ours.contains(rule)).cloned().collect();
            ours.extend(new);
        }
    }
}

/// An agent's own policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Governance {
    pub enabled: bool,
    pub profile: GovernanceProfile,
    pub allow: Vec<Rule>,
    /// The agent's own `deny` and `ask` rules, which override the governance profile's decision.
    pub own: Restrictions,
    /// Further restrictions: a worker profile's rules, and rules that were added to the team file before a resume.
    pub added: Restrictions,
}

impl Default for Governance {
    fn default() -> Self {
        let (own, added) = Default::default();
        Self { enabled: true, profile: GovernanceProfile::default(), allow: Vec::new(), own, added }
    }
}

pub fn decide(team: &Restrictions, agent: &Governance, action: &Action) -> Ruling {
    let request = Request { action, line: action.command.as_deref().map(Line::read) };
    let own = if agent.enabled {
        request.own_ruling(agent)
    } else {
        Ruling { effect: Effect::Allow, by: "governance off".to_owned(), reason: None }
    };
    let restrictions = [&agent.added, team].into_iter().chain(agent.enabled.then_some(&agent.own));
    restrictions.flat_map(Restrictions::rules).filter_map(|rule| request.restriction(rule)).fold(own, stricter)
}

fn stricter(first: Ruling, second: Ruling) -> Ruling {
    if second.effect > first.effect { second } else { first }
}

struct Request<'a> {
    action: &'a Action,
    line: Option<Line>,
}

impl Request<'_> {
    fn own_ruling(&self, agent: &Governance) -> Ruling {
        let names_it = |effect, rule: &Rule| rule.applies(effect, self.action.capability, self.action);
        let holds = |&(effect, rule): &(Effect, &Rule)| names_it(effect, rule) && self.command(rule) == Match::Yes;
        if let Some((effect, rule)) = agent.own.rules().find(holds) {
            return rule.ruling(effect);
        }
        let allowing: Vec<&Rule> = agent.allow.iter().filter(|rule| names_it(Effect::Allow, rule)).collect();
        if let Some(rule) = allowing.iter().find(|rule| rule.command.is_none()) {
            return rule.ruling(Effect::Allow);
        }
        let otherwise = agent.profile.rule_on(self.action);
        let (Some(line), Some(first)) = (&self.line, allowing.first()) else { return otherwise };
        let prefixes = || allowing.iter().filter_map(|rule| rule.prefix());
        match allowing.iter().find(|rule| rule.prefix().is_some_and(|prefix| line.has_part(prefix))) {
            Some(rule) if line.is_covered_by(prefixes()) => rule.ruling(Effect::Allow),
            Some(_) if otherwise.effect == Effect::Deny => otherwise,
            Some(rule) => rule.ask_because("the line does more than the rule allows"),
            None if line.is_plain() => otherwise,
            None => stricter(otherwise, first.ask_because(UNCLEAR)),
        }
    }

    fn restriction(&self, (effect, rule): (Effect, &Rule)) -> Option<Ruling> {
        // A restriction on sandboxed commands also covers commands on the host, and one on reading files also covers
        // reading secrets.
        let milder = match self.action.capability {
            Capability::HostExec => Some(Capability::Exec),
            Capability::SecretRead => Some(Capability::Read),
            _ => None,
        };
        milder.into_iter().chain([self.action.capability]).find(|&it| rule.applies(effect, it, self.action))?;
        match self.command(rule) {
            Match::Yes => Some(rule.ruling(effect)),
            Match::Maybe => Some(rule.ask_because(UNCLEAR)),
            Match::No => None,
        }
    }

    fn command(&self, rule: &Rule) -> Match {
        rule.prefix().map_or(Match::Yes, |prefix| self.line.as_ref().map_or(Match::No, |line| line.runs(prefix)))
    }
}

const UNCLEAR: &str = "the line cannot be checked against the rule";

#[cfg(test)]
mod tests;
