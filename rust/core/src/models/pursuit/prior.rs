//! The penalty on each parameter, which MacKay's evidence rule (1992) sets from the data.

/// The weakest penalty, which leaves an exact fit exact to many digits.
const WEAKEST: f64 = 1e-12;

/// Parameters that share one strength of penalty.
#[derive(Debug, Clone, Copy)]
pub struct Group {
    pub strength: f64,
    /// The sum of squares of one imagined parameter, which keeps the strength finite.
    pub imagined_size: f64,
    /// The degrees of freedom of a Student prior, or `None` for a normal one.
    pub tails: Option<f64>,
    /// The most that one revision multiplies or divides the strength by.
    pub largest_revision: f64,
}

#[derive(Debug, Clone)]
pub struct Prior {
    pub groups: Vec<Group>,
    /// Each parameter's group, and its share of that group's strength. A Student prior revises the share.
    pub members: Vec<(usize, f64)>,
}

impl Prior {
    /// A prior on `size` parameters, none of which is penalised yet.
    pub fn flat(size: usize) -> Self {
        let unpenalised = Group { strength: WEAKEST, imagined_size: 1.0, tails: None, largest_revision: 1.0 };
        Self { groups: vec![unpenalised], members: vec![(0, 1.0); size] }
    }

    /// Makes a group of the parameters at these places, each with its share.
    pub fn add_group(&mut self, group: Group, shares: impl IntoIterator<Item = (usize, f64)>) {
        shares.into_iter().for_each(|(place, share)| self.members[place] = (self.groups.len(), share));
        self.groups.push(group);
    }

    pub fn penalties(&self) -> Vec<f64> {
        self.members.iter().map(|&(group, share)| self.groups[group].strength * share).collect()
    }

    /// Moves each penalty towards the one under which the data are most probable. `determined` says how
    /// well the data fix each parameter, and `noise` is the variance of one observation.
    pub fn revise(&mut self, parameters: &[f64], determined: &[f64], noise: f64) {
        let (mut used, mut sizes) = (vec![0.0; self.groups.len()], vec![0.0; self.groups.len()]);
        for ((&(group, share), value), determined) in self.members.iter().zip(parameters).zip(determined) {
            used[group] += determined;
            sizes[group] += share * value * value;
        }
        for ((group, used), size) in self.groups.iter_mut().zip(used).zip(sizes) {
            let (wanted, most) =
                (noise * (used + 1.0) / (size + group.imagined_size), group.largest_revision);
            group.strength = wanted.min(group.strength * most).max(group.strength / most).max(WEAKEST);
        }
        for (((group, share), value), determined) in self.members.iter_mut().zip(parameters).zip(determined) {
            if let Group { strength, tails: Some(tails), .. } = self.groups[*group] {
                *share = (tails + determined) / (tails + value * value * strength / noise.max(WEAKEST));
            }
        }
    }
}
