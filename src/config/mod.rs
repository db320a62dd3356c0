//! The team file, resolved into a validated [`Team`].

mod agent_policy;
mod credentials;
mod environment;
mod load;
mod mentions;
mod needs;
mod record;
mod resolve;
mod roles;
mod schema;
mod source;
mod team;
mod template;
mod text;
mod trust;
mod written;
mod yaml;

pub use self::agent_policy::AgentPolicy;
pub use self::credentials::without_credentials;
pub use self::environment::{WithheldVariables, variables};
pub use self::load::{BUILT_IN_TEAM, FILE_NAMES, load, load_built_in, load_found};
pub use self::resolve::check_tool_name;
pub use self::schema::read_schema;
pub use self::source::{Source, chosen_model, workspace};
pub use self::team::*;
pub use self::template::Template;
pub use self::text::{read_text, shown};
pub use self::trust::{Loaded, Untrusted, revoke_trust};
pub use self::written::team_schema;
