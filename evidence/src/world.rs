//! A world: source, dependencies, conditions and at most one mutant.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The source and dependencies that evidence was gathered in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct World {
    /// Changes when the source, the runtime or an installed package does.
    pub digest: String,
    /// The runtime and its version, for people.
    pub runtime: String,
    /// Versions of the installed packages that the module loads.
    pub dependencies: BTreeMap<String, String>,
}

/// What should make no difference to a steady result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub hash_seed: u32,
    pub random_seed: u32,
    /// Where the virtual clock starts, in seconds since 1970.
    pub clock: i64,
    /// A POSIX `TZ` string, which needs no zone database.
    pub zone: String,
}

impl Conditions {
    /// The conditions of the search.
    pub fn baseline() -> Self {
        Self::varied(0)
    }

    /// Each differs from the baseline in every condition. The clocks lie in other years, seasons and hours.
    pub fn varied(index: u32) -> Self {
        const ZONES: [&str; 4] = ["UTC0", "EST5EDT,M3.2.0,M11.1.0", "IST-5:30", "NZST-12NZDT,M9.5.0,M4.1.0/3"];
        const MID_2031: i64 = 1_939_289_400;
        const STRIDE: i64 = 1_213 * 86_400 + 7 * 3_600 + 1_021;
        // Both earlier and later than the baseline, so that no date stays on one side of "now".
        let strides = if index % 2 == 1 { -i64::from(index.div_ceil(2)) } else { 3 * i64::from(index) };
        Self {
            hash_seed: index,
            random_seed: index,
            clock: MID_2031 + strides * STRIDE,
            zone: ZONES[index as usize % ZONES.len()].to_owned(),
        }
    }
}
