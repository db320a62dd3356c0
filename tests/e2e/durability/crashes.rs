//! Wherever a family stops, it ends the same: nothing finished is repeated, and no child is doubled.

use std::time::Duration;

use super::family::{Family, Layout};
use super::journal;
use crate::support::*;

/// Lets the journal take `events` events and refuse the next, then drives the family to its end.
/// Gives its stops, if it ended before the cut.
fn cut_after(layout: Layout, events: usize) -> Option<Vec<String>> {
    println!("{layout:?}, cut after {events} events");
    let mut family = Family::new(layout, Duration::ZERO);
    let trigger = format!(
        "CREATE TRIGGER cut BEFORE INSERT ON events WHEN (SELECT count(*) FROM events) >= {events}
         BEGIN SELECT RAISE(ABORT, 'cut by the test'); END"
    );
    journal(&family.project).execute_batch(&trigger).unwrap();

    let mut was_cut = false;
    while let Some(command) = family.next_command() {
        let output = command.run();
        if output.stderr.contains("cut by the test") {
            output.exits(1);
            journal(&family.project).execute_batch("DROP TRIGGER cut").unwrap();
            was_cut = true;
        } else {
            assert!([0, 3, 4].contains(&output.code), "{output:#?}");
        }
    }
    journal(&family.project).execute_batch("DROP TRIGGER IF EXISTS cut").unwrap();
    family.assert_whole();
    (!was_cut).then_some(family.stops)
}

#[test]
fn a_family_ends_the_same_when_cut_after_any_event() {
    let layout = Layout { declared: 1, workers: 1, builders: 1, steps: 1, together: false, jobs: 15, budget: 4 };
    let threads = std::thread::available_parallelism().unwrap().get();
    let cut_from = |first: usize| {
        let mut cuts = (first..).step_by(threads);
        let (events, stops) = cuts.find_map(|events| Some((events, cut_after(layout, events)?))).unwrap();
        assert!(events > 60, "only {events} events");
        assert_eq!(stops, ["awaiting_approval", "awaiting_budget", "succeeded"]);
    };
    std::thread::scope(|scope| (0..threads).for_each(|first| _ = scope.spawn(move || cut_from(first))));
}

#[test]
fn a_family_of_any_shape_ends_the_same_when_cut_anywhere() {
    let mut random = fastrand::Rng::with_seed(number("OMNI_SEED", 1));
    for _ in 0..12 {
        let layout = Layout::random(&mut random);
        // Every step of a child records more events than this, so the cut always falls inside.
        let events = (layout.declared + layout.workers) * (layout.steps * 8 + 5);
        assert_eq!(cut_after(layout, random.usize(..events)), None);
    }
}

/// `OMNI_KILLS=200 cargo test --test e2e killed_at_random -- --nocapture`
#[test]
fn a_family_ends_the_same_when_killed_at_random() {
    let mut random = fastrand::Rng::with_seed(number("OMNI_SEED", 1));
    let wanted = number("OMNI_KILLS", 16);
    let mut kills = 0;
    let mut families = 0;
    let mut unknown = 0;
    while kills < wanted {
        let mut family = Family::new(Layout::random(&mut random), Duration::from_millis(3));
        let enough = wanted.min(kills + 4);
        while let Some(command) = family.next_command() {
            // Counting requests spreads the kills over the whole run, however slow the machine is.
            let moment = family.server.count() + random.usize(..5);
            let mut process = command.spawn();
            if kills < enough {
                wait_until("the moment comes", || family.server.count() >= moment || process.has_exited());
                std::thread::sleep(Duration::from_micros(random.u64(..25_000)));
                process.kill();
            }
            let output = process.wait();
            assert!([-9, 0, 3, 4].contains(&output.code), "{output:#?}");
            kills += u64::from(output.code == -9);
        }
        unknown += family.assert_whole();
        families += 1;
    }
    println!("{kills} kills in {families} families; {unknown} commands in flight were reported as unknown_outcome");
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}
