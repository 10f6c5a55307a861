//! Random rounds of steps on held actions, alone and at once, on two gating replicas. Some order of each round's steps
//! must explain what came of them, and the app must have seen exactly the runs that callers were told of.

pub mod held_store;
mod model;
mod system;

use std::{collections::BTreeSet, ops::Range};

use fastrand::Rng;
use futures::future::join_all;
use toolgate_proto::Surface;
use toolgate_store::testing::Scratch;

use self::{
    model::{Call, Effect, LIFETIME_MINUTES, Model, Step, Tool},
    system::{PAGES, REVIEWERS, System, TOOLS},
};

const SEEDS: [u64; 2] = [1, 2];
/// Who wins a race changes the steps that follow, so a seed does not fix how many calls run. Play goes on until enough
/// have.
const ROUNDS: Range<usize> = 200..2000;
const LEAST_RUNS: usize = 12;
const LEAST_REVIEWED_RUNS: usize = 3;
const SURFACES: [Surface; 3] = [Surface::Mcp, Surface::Mcp, Surface::Assistant];

#[tokio::test(flavor = "multi_thread")]
async fn on_sqlite() {
    join_all(SEEDS.map(async |seed| play(Scratch::sqlite().await, seed).await)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn on_postgres_and_redis() {
    join_all(SEEDS.map(async |seed| play(Scratch::postgres().await, seed).await)).await;
}

async fn play(scratch: Scratch, seed: u64) {
    let mut system = System::start(&scratch.location).await;
    let mut generator =
        StepGenerator { rng: Rng::with_seed(seed), tokens: Vec::new(), calls: Vec::new(), cards: Vec::new() };
    for surface in SURFACES {
        generator.tokens.push(system.new_token(surface).await);
    }
    // Steps taken at once may leave the state in doubt, so every state that is still possible is kept.
    let (mut possible, mut history, mut told) = (BTreeSet::from([Model::default()]), String::new(), Vec::new());
    for round in 0..ROUNDS.end {
        if round >= ROUNDS.start && are_enough(&told) {
            break;
        }
        let steps = generator.round();
        let effects = join_all(steps.iter().map(|step| system.take(step, generator.rng.usize(..2)))).await;
        let taken: Vec<_> = steps.into_iter().zip(effects).collect();
        history += &format!("{round}: {taken:?}\n");

        possible = possible.iter().flat_map(|model| model.after_round(round, &taken)).collect();
        assert!(!possible.is_empty(), "seed {seed}: nothing explains the last round of\n{history}");
        for (step, effect) in taken {
            match (step, effect) {
                (step, Effect::Ran) => told.push(system.path_of(&step)),
                (_, Effect::Parked(id)) => generator.cards.push(id),
                (Step::Revoke(token), _) => {
                    let surface = generator.tokens.iter().position(|&held| held == token).unwrap();
                    generator.tokens[surface] = system.new_token(SURFACES[surface]).await;
                }
                _ => {}
            }
        }
        let mut runs = system.runs();
        runs.sort();
        told.sort();
        assert_eq!(runs, told, "seed {seed}: the app saw other runs than were reported, in\n{history}");
    }
    assert!(are_enough(&told), "seed {seed}: too few calls ran to show anything, in\n{history}");
    system.take(&Step::LoseStore, 0).await;
}

fn are_enough(runs: &[String]) -> bool {
    runs.len() >= LEAST_RUNS && runs.iter().filter(|path| path.starts_with("/reviewed")).count() >= LEAST_REVIEWED_RUNS
}

/// Favours recent calls and cards, so that steps often act on the same one.
struct StepGenerator {
    rng: Rng,
    /// The live token for each of `SURFACES`.
    tokens: Vec<usize>,
    calls: Vec<Call>,
    cards: Vec<String>,
}

impl StepGenerator {
    fn round(&mut self) -> Vec<Step> {
        match self.rng.u8(..100) {
            0..14 => vec![Step::Preview(self.two_phase_call())],
            14..20 => vec![Step::ParkInChat(self.call(2, &TOOLS))],
            20..28 => vec![Step::ParkInChat(self.call(2, &[Tool::Reviewed]))],
            28..38 => {
                let call = self.call(0, &[Tool::Human]);
                vec![Step::ParkOverMcp(call); self.rng.usize(1..4)]
            }
            38..56 => vec![self.release()],
            56..84 => self.race(),
            84..90 => vec![self.change()],
            90..94 => vec![Step::CopyStore],
            94..96 => vec![Step::LoseStore],
            _ => vec![Step::RestoreStore],
        }
    }

    /// Two attempts to release one held call, with up to two more steps that may interfere.
    fn race(&mut self) -> Vec<Step> {
        let mut steps = vec![self.release(); 2];
        let change = (self.rng.u8(..3) == 0).then(|| self.change());
        // An hour that passed during a dry run would rightly make its outcome unknown.
        let clock_is_still = !matches!(change, Some(Step::Wait { .. }));
        steps.push(match steps[0].clone() {
            Step::Confirm(call) if clock_is_still && self.rng.bool() => Step::Preview(call),
            Step::Approve(id, _) if self.rng.u8(..3) == 0 => Step::Skip(id),
            Step::Approve(id, _) | Step::Skip(id) if self.rng.u8(..4) > 0 => {
                Step::Approve(id, self.rng.usize(..REVIEWERS))
            }
            _ => self.release(),
        });
        steps.extend(change);
        self.rng.shuffle(&mut steps);
        steps
    }

    fn release(&mut self) -> Step {
        match (self.rng.u8(..10), recent(&mut self.rng, &self.calls), recent(&mut self.rng, &self.cards)) {
            (0..4, Some(call), _) => Step::Confirm(call),
            (4..8, _, Some(id)) => Step::Approve(id, self.rng.usize(..REVIEWERS)),
            (8, _, Some(id)) => Step::Skip(id),
            _ => Step::Confirm(self.two_phase_call()),
        }
    }

    fn change(&mut self) -> Step {
        let tool = self.rng.choice(TOOLS).unwrap();
        match self.rng.u8(..16) {
            10..12 => Step::Edit { page: self.rng.u8(..PAGES) },
            12.. => Step::Membership { reviewer: self.rng.usize(..REVIEWERS), is_member: self.rng.u8(..3) > 0 },
            0..4 => {
                let minutes = self.rng.choice([1, 30, LIFETIME_MINUTES - 1, LIFETIME_MINUTES]).unwrap();
                Step::Wait { minutes, sweep: self.rng.bool() }
            }
            4 => Step::Revoke(*self.rng.choice(&self.tokens).unwrap()),
            5 => Step::Redefine(tool),
            roll => Step::Switch(tool, roll > 6),
        }
    }

    fn two_phase_call(&mut self) -> Call {
        let surface = self.rng.usize(..2);
        let call = self.call(surface, &[Tool::Local, Tool::Route]);
        self.calls.push(call);
        call
    }

    fn call(&mut self, surface: usize, tools: &[Tool]) -> Call {
        Call { token: self.tokens[surface], tool: *self.rng.choice(tools).unwrap(), page: self.rng.u8(..PAGES) }
    }
}

fn recent<T: Clone>(rng: &mut Rng, all: &[T]) -> Option<T> {
    rng.choice(&all[all.len().saturating_sub(4)..]).cloned()
}
