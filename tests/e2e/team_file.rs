//! Tests of team_file.
