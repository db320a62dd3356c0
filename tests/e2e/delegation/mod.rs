//! The main job: a lead hands work to declared children and to workers.

mod command_line;
mod declared;
mod demo;
mod failed_children;
mod governor;
mod odd_replies;
mod profiles;
mod workers;
