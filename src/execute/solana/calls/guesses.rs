//! The guesses that an attempt makes where the facts are silent.

/// Each with how many cases it has beside the likeliest. The first attempts try them one at a time.
const GUESSES: [(Guess, usize); 13] = [
    (Guess::Length, 3),
    (Guess::Flags, 2),
    (Guess::Scale, 2),
    (Guess::Options, 1),
    (Guess::ExtraInput, 7),
    (Guess::AllSign, 1),
    (Guess::BigEndian, 1),
    (Guess::Decimals, 2),
    (Guess::Callee, 4),
    (Guess::TokenCall, 2),
    (Guess::Omitted, 1),
    (Guess::MadeByCall, 1),
    (Guess::OwnMints, 1),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Guess {
    /// Of an account's data.
    Length,
    Flags,
    /// Of numbers and texts.
    Scale,
    Options,
    /// Instruction data that the code takes whole, so that no read shows its length.
    ExtraInput,
    AllSign,
    BigEndian,
    Decimals,
    Callee,
    /// Which of the token instructions that take three accounts is built by hand.
    TokenCall,
    /// Whether optional accounts are left out.
    Omitted,
    /// Whether the program creates its new accounts in a way that the engine did not follow.
    MadeByCall,
    /// Whether the mints that everyone holds will not do.
    OwnMints,
}

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Guesses {
    pub attempt: usize,
    /// Changes the arguments.
    pub salt: usize,
}

impl Guesses {
    /// Those that come to the same call are run once.
    pub(crate) const ATTEMPTS: usize = 64;

    pub(crate) fn new(attempt: usize) -> Self {
        Self { attempt, salt: 0 }
    }

    /// The attempt that differs from the likeliest in this case of this guess alone.
    pub(crate) fn varying(guess: Guess, case: usize) -> usize {
        let earlier = GUESSES.iter().take_while(|it| it.0 != guess);
        earlier.map(|it| it.1).sum::<usize>() + case
    }

    /// One of so many cases, of which 0 is the likeliest.
    pub(crate) fn pick(self, guess: Guess, cases: usize) -> usize {
        let mut single =
            GUESSES.into_iter().flat_map(|(guess, more)| (1..=more).map(move |case| (guess, case)));
        match self.attempt.checked_sub(1).map(|at| single.nth(at)) {
            None => 0,
            Some(Some((varied, case))) => usize::from(varied == guess && case < cases) * case,
            // Most guesses are right as they are, so a random attempt keeps half of them.
            Some(None) => self.random(guess as u64, 2 * cases).saturating_sub(cases),
        }
    }

    /// Always 0 in the first attempt.
    pub(crate) fn random(self, subject: u64, cases: usize) -> usize {
        let seed = (self.attempt as u64) << 32 | subject;
        if self.attempt == 0 { 0 } else { fastrand::Rng::with_seed(seed).usize(..cases.max(1)) }
    }

    pub(crate) fn decimals(self) -> i128 {
        [6, 9, 0][self.pick(Guess::Decimals, 3)]
    }
}
