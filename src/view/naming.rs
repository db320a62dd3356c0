//! What people call a run.

use crate::state::{FamilyState, Member};
use crate::types::job::{Job, Role, Start};

/// The names by which a run is shown. All of the text is untrusted.
pub struct Naming<'a> {
    /// Tells the run from its siblings: a worker's name, a map's item, or else the agent's name.
    pub label: &'a str,
    pub profile: Option<&'a str>,
    /// What it was started for, when code and not a model started it.
    pub about: Option<&'a str>,
    pub output_path: Option<&'a str>,
}

impl<'a> Naming<'a> {
    /// The label cut to 200 bytes, since a map's item may be a whole document.
    pub fn short_label(&self) -> &'a str {
        &self.label[..self.label.floor_char_boundary(200)]
    }

    pub fn in_family(family: &FamilyState, member: &'a Member) -> Self {
        let parent = family.parent(member).map(|parent| &parent.state.start.request);
        let map = parent.filter(|request| matches!(request.job, Job::Map(_)));
        Self::of(&member.state.start, map.map(|request| &*request.message))
    }

    /// `template` is that of the map whose item this run is.
    pub fn of(start: &'a Start, template: Option<&str>) -> Self {
        let message = &*start.request.message;
        let Job::Agent { role, assignment } = &start.request.job else {
            return Self { label: &start.name, profile: None, about: Some(message), output_path: None };
        };
        let item = template.map(|template| item_in_message(template, message));
        Self {
            label: item.or(assignment.as_ref().map(|assignment| &*assignment.name)).unwrap_or(&start.name),
            profile: if let Role::Worker { profile, .. } = role { profile.as_deref() } else { None },
            about: (start.parent.is_some() && start.call.is_none() && item.is_none()).then_some(message),
            output_path: assignment.as_ref().map(|assignment| &*assignment.output_path),
        }
    }
}

/// The part of a message that lies between its template's first and last placeholder.
fn item_in_message<'a>(template: &str, message: &'a str) -> &'a str {
    let before = template.split('{').next().unwrap_or_default();
    let after = template.rsplit_once('}').map_or("", |(_, after)| after);
    let rest = message.strip_prefix(before).unwrap_or(message);
    Some(rest.strip_suffix(after).unwrap_or(rest).trim()).filter(|item| !item.is_empty()).unwrap_or(message)
}
