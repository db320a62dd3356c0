//! Remembers where values are written in the team file, so that later errors can give a line number.

use std::collections::HashMap;

use super::yaml::Location;

/// Where each template, model, provider, program and key variable is first written.
#[derive(Default)]
pub(super) struct Mentions {
    pub locations: HashMap<String, Location>,
    /// The models that omni picked itself. The value is true if it picked the provider too.
    pub picked: HashMap<String, bool>,
}

impl Mentions {
    pub fn add(&mut self, text: &str, location: &Location) {
        self.locations.entry(text.to_owned()).or_insert_with(|| location.clone());
    }
}
