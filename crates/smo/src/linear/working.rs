//! The variables that Newton's method moves: those that are free, or near to becoming so.

use super::design::Design;
use super::sums;
use super::system::Share;
use super::variable::{Survey, Variable};

/// About this many of all variables show how a direction moves those outside the set.
const WITNESSES: usize = 32;

/// A working variable. Its force is updated and never recomputed, so that it is as precise as it is small, and each
/// Newton step refines the last.
#[derive(Clone, Copy)]
struct Member {
    variable: Variable,
    force: f64,
    /// The change of the force along the current direction.
    change: f64,
    yielding: f64,
    /// The yielding with which it is in the Hessian.
    assembled: f64,
    /// Whether it was free when the proximal step began, and no Newton step has been taken since.
    was_free: bool,
}

pub struct WorkingSet<'a> {
    design: &'a Design<'a>,
    members: Vec<Member>,
    /// For each variable outside the set, the reading of the odometer up to which it should stay at its bound.
    safe_until: Vec<f64>,
    /// The sum over all steps of the largest change in a member's force.
    odometer: f64,
    /// That change for a unit step along the present direction.
    top_speed: f64,
    /// One over the weight of the proximal term.
    sigma: f64,
}

impl<'a> WorkingSet<'a> {
    pub fn new(design: &'a Design<'a>, sigma: f64) -> Self {
        WorkingSet {
            design,
            members: Vec::new(),
            safe_until: vec![f64::NEG_INFINITY; design.problem.len()],
            odometer: 0.0,
            top_speed: 0.0,
            sigma,
        }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn sigma(&self) -> f64 {
        self.sigma
    }

    pub fn is_whole(&self) -> bool {
        self.len() == self.safe_until.len()
    }

    /// About the cycles that one member takes to respond.
    fn cycles(&self) -> f64 {
        if self.design.problem.curve.is_some() { 300.0 } else { 8.0 }
    }

    /// Adds the variables whose slack is within `radius`, and counts those that want to move. It does not look at
    /// those whose slack was more than any member's force has changed since.
    pub fn recruit(&mut self, z: &[f64], u: &[f64], radius: f64) -> usize {
        let (design, problem, odometer) = (self.design, self.design.problem, self.odometer);
        let found = sums::parts_mut(&mut self.safe_until, design.cycles(), |start, chunk| {
            let mut found = Vec::new();
            for (v, safe_until) in (start..).zip(chunk).filter(|pair| *pair.1 < odometer + radius) {
                let (force, variable) = (design.force(v, z[v], u), Variable::new(problem, v, z[v], 1.0));
                let slack = variable.slack(variable.with_curve(problem, force).0);
                *safe_until = if slack < radius { f64::INFINITY } else { odometer + slack };
                if slack < radius {
                    found.push((v as u32, slack < 0.0, force));
                }
            }
            found
        });
        self.members.reserve(found.iter().map(Vec::len).sum());
        for &(v, _, force) in found.iter().flatten() {
            let variable =
                Variable::new(problem, v as usize, z[v as usize], problem.quadratic[v as usize] + 1.0 / self.sigma);
            self.members.push(Member { variable, force, change: 0.0, yielding: 0.0, assembled: 0.0, was_free: false });
        }
        found.iter().flatten().filter(|found| found.1).count()
    }

    /// Starts a proximal step of length `sigma` from the present point, without the variables beyond `radius`.
    pub fn anchor(&mut self, sigma: f64, radius: f64) {
        let (problem, growth) = (self.design.problem, sigma / self.sigma);
        self.sigma = sigma;
        self.members.retain_mut(|Member { variable, force, assembled, yielding, was_free, .. }| {
            *was_free = *yielding != 0.0 && !variable.curved;
            let quadratic = problem.quadratic[variable.v()];
            *force += quadratic * (variable.z - variable.anchor);
            let give = if quadratic == 0.0 { sigma } else { 1.0 / (quadratic + 1.0 / sigma) };
            *assembled = if *assembled == variable.give && quadratic == 0.0 { give } else { *assembled * growth };
            (variable.anchor, variable.give) = (variable.z, give);
            let slack = variable.slack(variable.with_curve(problem, *force).0);
            let stays = *assembled != 0.0 || slack < radius;
            self.safe_until[variable.v()] = if stays { f64::INFINITY } else { self.odometer + slack };
            stays
        });
    }

    /// Recomputes the forces.
    pub fn refresh(&mut self, u: &[f64]) {
        let design = self.design;
        sums::parts_mut(&mut self.members, design.cycles(), |_, members| {
            members
                .iter_mut()
                .for_each(|member| member.force = design.force(member.variable.v(), member.variable.anchor, u));
        });
    }

    /// A longer proximal step throws the free variables against their bounds, though most will be free again. For
    /// one Newton step this lets them pass their bounds instead, and adds what that does to the right side.
    pub fn hold(&mut self, right: &mut [f64]) -> bool {
        let mut any = false;
        for Member { variable, force, yielding, was_free, .. } in &mut self.members {
            if std::mem::take(was_free) && *yielding == 0.0 {
                self.design.add(variable.v(), variable.anchor - *force * variable.give - variable.z, right);
                (*yielding, any) = (variable.give, true);
            }
        }
        any
    }

    /// Sets the direction, and gives the root mean square of the forces' change along it.
    pub fn aim(&mut self, direction: &[f64]) -> f64 {
        let design = self.design;
        let parts = sums::parts_mut(&mut self.members, design.cycles(), |_, members| {
            let (mut squares, mut top) = (0.0, 0.0);
            for member in members {
                member.change = design.dot(member.variable.v(), direction);
                let square = member.change * member.change;
                (squares, top) = (squares + square, if square > top { square } else { top });
            }
            (squares, top)
        });
        // A few members can all be blind to a direction that moves every other variable.
        let count = self.safe_until.len();
        let witnesses = (0..count).step_by((count / WITNESSES) | 1).map(|v| design.dot(v, direction).powi(2));
        let outside = witnesses.sum::<f64>() / WITNESSES.min(count) as f64;
        self.top_speed = parts.iter().map(|part| part.1).fold(outside, f64::max).sqrt();
        (parts.iter().map(|part| part.0).sum::<f64>() / self.len().max(1) as f64).max(outside / 16.0).sqrt()
    }

    /// What the variables add to the slope after a step of this length, and to the curvature there.
    pub fn probe(&self, length: f64) -> [f64; 2] {
        let size = sums::part_size(self.len(), self.cycles() * self.len() as f64, 0);
        sums::total(sums::parts(self.len(), size, |range| {
            self.members[range].iter().fold([0.0; 2], |[slope, curvature], member| {
                let (z, yielding) = member.variable.respond(self.design.problem, member.force + length * member.change);
                [slope + member.change * (member.variable.z - z), curvature + yielding * member.change * member.change]
            })
        }))
    }

    /// Steps along the direction, and brings `z` and its image up to date. Gives the number of variables that became
    /// free or bound, and the squared distance from the anchors over `sigma`.
    pub fn advance(&mut self, length: f64, z: &mut [f64], image: &mut [f64]) -> [f64; 2] {
        let (design, cycles) = (self.design, self.cycles());
        self.odometer += length * self.top_speed;
        let parts = sums::parts_mut(&mut self.members, cycles, |_, members| {
            let (mut moves, mut count, mut switches, mut squares) = (vec![(0, 0.0); members.len()], 0, 0, 0.0);
            for Member { variable, force, change, yielding, .. } in members {
                *force += length * *change;
                let (new, was_free) = (variable.respond(design.problem, *force), *yielding != 0.0);
                moves[count] = (variable.index, new.0);
                count += usize::from(new.0 != variable.z);
                (variable.z, *yielding) = new;
                switches += usize::from(was_free != (*yielding != 0.0));
                squares += (variable.z - variable.anchor).powi(2);
            }
            moves.truncate(count);
            (moves, [switches as f64, squares / self.sigma])
        });
        let (moves, sums): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let moves: Vec<(u32, f64)> = moves.concat();
        let change = sums::vector(&moves, design.cycles(), design.width, |&(v, new), sum| {
            design.add(v as usize, new - z[v as usize], sum);
        });
        sums::add_scaled(image, 1.0, &change);
        moves.into_iter().for_each(|(v, new)| z[v as usize] = new);
        sums::total(sums)
    }

    /// The free variables with their yielding.
    pub fn free(&self) -> Vec<Share> {
        let free = self.members.iter().filter(|member| member.yielding != 0.0);
        free.map(|member| (member.variable.index, member.yielding)).collect()
    }

    /// What brings the Hessian up to date, and whether it must be cleared first: if that is asked for, or cheaper.
    pub fn assemble(&mut self, afresh: bool) -> (Vec<Share>, bool) {
        let count = |test: fn(&Member) -> bool| self.members.iter().filter(|member| test(member)).count();
        let afresh =
            afresh || count(|member| member.yielding != member.assembled) >= count(|member| member.yielding != 0.0);
        let shares = self.members.iter_mut().filter_map(|member| {
            let before = std::mem::replace(&mut member.assembled, member.yielding);
            let weight = member.yielding - if afresh { 0.0 } else { before };
            (weight != 0.0).then_some((member.variable.index, weight))
        });
        (shares.collect(), afresh)
    }

    /// The violation of the problem's own optimality conditions among the members.
    pub fn violation(&self) -> f64 {
        let (problem, classes) = (self.design.problem, self.design.classes);
        let mut survey = Survey::new(classes);
        for Member { variable, force, .. } in &self.members {
            let gradient = force + problem.quadratic[variable.v()] * (variable.z - variable.anchor);
            survey.add(classes, variable, variable.with_curve(problem, gradient));
        }
        classes.violation(&survey.0)
    }

    /// The largest move from an anchor, as a share of the largest variable.
    pub fn movement(&self) -> f64 {
        let largest = |size: fn(&Variable) -> f64| {
            self.members.iter().map(|member| size(&member.variable).abs()).fold(0.0, f64::max)
        };
        largest(|variable| variable.z - variable.anchor) / largest(|variable| variable.z)
    }
}
