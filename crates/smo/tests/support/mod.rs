//! The duals of the usual models as box problems, and an independent check of a solution.

use std::sync::Arc;

use svmfp_kernel::Gram;
use svmfp_smo::{BoxProblem, BoxSolver, Curve, Equality, Term};

const INFINITY: f64 = f64::INFINITY;

/// Samples in two feature spaces, with labels of ±1 and real targets.
pub struct Data {
    pub x: Arc<Gram>,
    pub teacher: Arc<Gram>,
    pub labels: Vec<f64>,
    pub targets: Vec<f64>,
}

/// Hands a solver its own problem with a change.
pub fn update(solver: &mut impl BoxSolver, change: impl FnOnce(&mut BoxProblem)) {
    let mut problem = solver.problem().clone();
    change(&mut problem);
    solver.replace(problem);
}

struct Entropy;

impl Curve for Entropy {
    fn applies(&self, _: usize) -> bool {
        true
    }

    fn at(&self, _: usize, z: f64) -> [f64; 3] {
        [z * z.ln() + (1.0 - z) * (1.0 - z).ln(), (z / (1.0 - z)).ln(), 1.0 / (z * (1.0 - z))]
    }
}

struct Root;

impl Curve for Root {
    fn applies(&self, _: usize) -> bool {
        true
    }

    fn at(&self, _: usize, z: f64) -> [f64; 3] {
        [-2.0 * z.sqrt(), -1.0 / z.sqrt(), 0.5 / (z * z.sqrt())]
    }
}

impl Data {
    fn n(&self) -> usize {
        self.labels.len()
    }

    /// One value for each block of `n` variables.
    fn blocks(&self, values: &[f64]) -> Vec<f64> {
        values.iter().flat_map(|&value| vec![value; self.n()]).collect()
    }

    /// The labels, followed by zeros up to so many blocks.
    fn signs(&self, blocks: usize) -> Vec<f64> {
        [self.labels.clone(), vec![0.0; (blocks - 1) * self.n()]].concat()
    }

    /// Blocks of variables in [0, 1] with one kernel term, whose coefficients also sum to zero.
    fn base(&self, weight: f64, coefficients: Vec<f64>, linear: Vec<f64>) -> BoxProblem {
        let len = linear.len();
        BoxProblem {
            sample: (0..len).map(|v| (v % self.n()) as u32).collect(),
            terms: vec![Term { gram: self.x.clone(), weight, coefficients: coefficients.clone() }],
            linear,
            quadratic: vec![0.0; len],
            curve: None,
            lower: vec![0.0; len],
            upper: vec![1.0; len],
            equalities: vec![Equality { coefficients, value: 0.0 }],
        }
    }

    fn add_teacher(&self, problem: &mut BoxProblem, weight: f64, blocks: &[f64]) {
        problem.terms.push(Term { gram: self.teacher.clone(), weight, coefficients: self.blocks(blocks) });
        problem.equalities.push(Equality { coefficients: self.blocks(blocks), value: 0.0 });
    }

    pub fn c_svm(&self, c: f64) -> BoxProblem {
        self.base(c, self.signs(1), self.blocks(&[-1.0]))
    }

    /// Trades the linear term of a C-form for the last equality.
    pub fn nu_form(&self, mut problem: BoxProblem, nu: f64) -> BoxProblem {
        let coefficients = problem.linear.iter().map(|cost| -cost).collect();
        problem.linear.fill(0.0);
        problem.equalities.push(Equality { coefficients, value: nu * self.n() as f64 });
        problem
    }

    pub fn svm_plus(&self, c: f64, gamma: f64, strict: bool) -> BoxProblem {
        let mut problem = self.base(c, self.signs(2), self.blocks(&[-1.0, 0.0]));
        self.add_teacher(&mut problem, c / gamma, &[1.0, -1.0]);
        problem.lower = self.blocks(&[0.0, if strict { -INFINITY } else { 0.0 }]);
        problem.upper = self.blocks(&[INFINITY, 1.0]);
        problem
    }

    pub fn svdd(&self, nu: f64) -> BoxProblem {
        let mut problem = self.base(2.0, self.blocks(&[1.0]), self.x.diagonal().iter().map(|k| -k).collect());
        problem.equalities[0].value = 1.0;
        problem.upper = self.blocks(&[1.0 / (nu * self.n() as f64)]);
        problem
    }

    pub fn svr(&self, c: f64, epsilon: f64) -> BoxProblem {
        let linear = [-1.0, 1.0].iter().flat_map(|sign| self.targets.iter().map(move |y| epsilon + sign * y)).collect();
        self.base(c, self.blocks(&[1.0, -1.0]), linear)
    }

    pub fn nu_svr(&self, c: f64, nu: f64) -> BoxProblem {
        let mut problem = self.svr(c, 0.0);
        problem.equalities.push(Equality { coefficients: self.blocks(&[1.0, 1.0]), value: nu * self.n() as f64 });
        problem
    }

    pub fn svr_plus(&self, c: f64, gamma: f64) -> BoxProblem {
        let linear = [self.svr(c, 0.1).linear, self.blocks(&[0.0, 0.0])].concat();
        let mut problem = self.base(c, self.blocks(&[1.0, -1.0, 0.0, 0.0]), linear);
        self.add_teacher(&mut problem, c / gamma, &[1.0, 0.0, -1.0, 0.0]);
        self.add_teacher(&mut problem, c / gamma, &[0.0, 1.0, 0.0, -1.0]);
        problem.lower = self.blocks(&[0.0, 0.0, -INFINITY, -INFINITY]);
        problem.upper = self.blocks(&[INFINITY, INFINITY, 1.0, 1.0]);
        problem
    }

    /// Squared slacks: of the hinge if `lower` is zero, of the residual if it is infinite.
    pub fn squared(&self, c: f64, lower: f64) -> BoxProblem {
        BoxProblem {
            quadratic: self.blocks(&[0.5]),
            lower: self.blocks(&[lower]),
            upper: self.blocks(&[INFINITY]),
            ..self.c_svm(c)
        }
    }

    pub fn logistic(&self, c: f64) -> BoxProblem {
        BoxProblem { linear: self.blocks(&[0.0]), curve: Some(Arc::new(Entropy)), ..self.c_svm(c) }
    }

    pub fn dwd(&self, weight: f64) -> BoxProblem {
        BoxProblem { upper: self.blocks(&[100.0]), curve: Some(Arc::new(Root)), ..self.logistic(weight) }
    }
}
