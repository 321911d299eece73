//! The one source of randomness: seeded, and the same on every platform.

use rand::SeedableRng;

pub type Rng = rand_pcg::Pcg64Mcg;

pub fn seeded(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}
