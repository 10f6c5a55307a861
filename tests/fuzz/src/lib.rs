//! A seeded mutation fuzzer that runs in ordinary tests. It sees no coverage, only whether an input was accepted.

mod mutate;

use fastrand::Rng;

use crate::mutate::Mutator;

const VARIABLE: &str = "TOOLGATE_FUZZ";
/// Accepted inputs that are kept to be changed further.
const MOST_KEPT: usize = 256;
const MOST_BYTES: usize = 32 << 10;

pub struct Fuzzer<'a, S> {
    /// Inputs that the parser accepts.
    pub seeds: &'a [S],
    /// Words of the format, with white space between them. Those that are JSON also serve as values.
    pub dictionary: &'a str,
    /// The rounds of the quick run. `TOOLGATE_FUZZ=SEED:TIMES` multiplies them.
    pub rounds: usize,
}

impl<S: AsRef<[u8]>> Fuzzer<'_, S> {
    /// `check` asserts its properties, and says whether the parser accepted the input.
    pub fn bytes(&self, mut check: impl FnMut(&[u8], &mut Rng) -> bool) {
        let (seed, times) = settings();
        let mut run = |input: &[u8], rng: &mut Rng| {
            let _witness = Witness { seed, times, input };
            check(input, rng)
        };
        let mut rng = Rng::with_seed(seed);
        let seeds: Vec<&[u8]> = self.seeds.iter().map(AsRef::as_ref).collect();
        for input in &seeds {
            assert!(run(input, &mut rng), "a seed is refused: {}", input.escape_ascii());
        }
        let mut mutator = Mutator::new(rng.fork(), &seeds, self.dictionary);
        let (rounds, mut accepted, mut kept) = (self.rounds * times, 0, Vec::<Vec<u8>>::new());
        for _ in 0..rounds {
            let descendant = rng.choice(&kept).filter(|_| rng.bool()).map(Vec::as_slice);
            let mut input = descendant.or(rng.choice(&seeds).copied()).unwrap_or_default().to_vec();
            (0..rng.choice([1, 1, 1, 2, 2, 5]).unwrap_or(1)).for_each(|_| mutator.change(&mut input));
            input.truncate(MOST_BYTES);
            if run(&input, &mut rng) {
                accepted += 1;
                if kept.len() == MOST_KEPT {
                    kept.swap_remove(rng.usize(..MOST_KEPT));
                }
                kept.push(input);
            }
        }
        println!("{accepted} of {rounds} inputs were accepted");
        assert!((1..rounds).contains(&accepted), "the inputs must reach both acceptance and refusal");
    }

    /// For a parser that is only ever given UTF-8.
    pub fn text(&self, mut check: impl FnMut(&str, &mut Rng) -> bool) {
        self.bytes(|input, rng| check(&String::from_utf8_lossy(input), rng));
    }
}

#[expect(clippy::panic, reason = "a mistyped setting must fail the test")]
fn settings() -> (u64, usize) {
    let Ok(text) = std::env::var(VARIABLE) else { return (1, 1) };
    let read = text.split_once(':').and_then(|(seed, times)| Some((seed.parse().ok()?, times.parse().ok()?)));
    read.unwrap_or_else(|| panic!("{VARIABLE} must be SEED:TIMES, such as 7:100"))
}

/// Prints the input if its check panics.
struct Witness<'a> {
    seed: u64,
    times: usize,
    input: &'a [u8],
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{VARIABLE}={}:{} fails on b\"{}\"", self.seed, self.times, self.input.escape_ascii());
        }
    }
}
