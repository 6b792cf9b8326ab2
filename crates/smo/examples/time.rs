#![allow(warnings)]
#[path = "../tests/support/mod.rs"]
mod support;
use std::{sync::Arc, time::Instant};
use svmfp_kernel::*;
use svmfp_smo::*;
fn read(name: &str) -> (Points, Vec<f64>) {
    let bin = format!("/tmp/solver-bin/{name}");
    let b = std::fs::read(&bin).unwrap();
    let w: Vec<f64> = b.chunks(8).map(|c| f64::from_le_bytes(c.try_into().unwrap())).collect();
    let (n, d, nnz) = (w[0] as usize, w[1] as usize, w[2] as usize);
    let y = w[3..3 + n].to_vec();
    let r = &w[3 + n..];
    if nnz == 0 { return (Points::Dense { rows: n, width: d, values: r.to_vec() }, y); }
    (Points::Sparse(SparseRows::new((n, d), r[..n + 1].iter().map(|&x| x as usize).collect(), r[n + 1..n + 1 + nnz].iter().map(|&x| x as u32).collect(), r[n + 1 + nnz..].to_vec())), y)
}
fn main() {
    let mut logs = vec![];
    for arg in std::env::args().skip(1) {
        let spec = match arg.as_str() {
            "a9a" => "c,a9a,0.05,1", "w8a" => "c,w8a,0.05,5", "ijcnn1" => "c,ijcnn1,2,32", "cod" => "c,cod-rna,0.125,8", "skin" => "c,skin,4,1",
            "shirts" => "c,shirts,0.01,10", "fashion" => "c,fashion-odd,0.01,10", "nu" => "nu,ijcnn1,2,0.1", "cadata" => "svr,cadata,1,10", "clusters" => "c,clusters,0.02,10",
            "l1" => "plus,lupi-1000,0.5,1,1", "l4" => "plus,lupi-4000,0.5,1,1", "l4g" => "plus,lupi-4000,0.5,1,0.1", "l4c" => "plus,lupi-4000,0.5,10,1", "l12" => "plus,lupi-12000,0.5,1,1",
            s => s };
        let f: Vec<&str> = spec.split(',').collect();
        let p = |k: usize| f[k].parse::<f64>().unwrap();
        let (name, rows) = f[1].split_once(':').map_or((f[1], usize::MAX), |(a, b)| (a, b.parse().unwrap()));
        let (mut x, mut y) = read(&format!("{name}.train"));
        let mut xs = f[0].contains("plus").then(|| if name.starts_with("lupi") { read(&format!("{name}.privileged")).0 } else { x.clone() });
        if rows != usize::MAX { let r: Vec<usize> = (0..rows).map(|k| k * y.len() / rows).collect(); x = x.select(&r); xs = xs.map(|p| p.select(&r)); y = r.iter().map(|&i| y[i]).collect(); }
        if let Ok(d) = std::env::var("TEACHER") { let d: usize = d.parse().unwrap(); xs = xs.map(|p| Points::Dense { rows: y.len(), width: d, values: (0..y.len() * d).map(|k| 3.0 * p.row(k / d).get(90 + 3 * (k % d))).collect() }); }
        if name == "letter" { let r: Vec<usize> = (0..y.len()).filter(|&i| y[i] == 2.0 || y[i] == 18.0).collect(); x = x.select(&r); y = r.iter().map(|&i| if y[i] == 2.0 { 1.0 } else { -1.0 }).collect(); }
        if let (Ok(s), Points::Dense { width, values, .. }) = (std::env::var("STRETCH"), &mut x) { values.iter_mut().step_by(*width).for_each(|v| *v *= s.parse::<f64>().unwrap()); }
        let (x, xs) = (Arc::new(x), xs.map(Arc::new));
        let env = |k: &str, d: f64| std::env::var(k).map_or(d, |v| v.parse().unwrap());
        let mut best = f64::MAX; let mut line = String::new();
        for _ in 0..env("REPS", 1.0) as usize {
        let t = Instant::now();
         
        let g = Arc::new(Gram::new(x.clone(), if p(2) == 0.0 { Kernel::Linear } else if p(2) < 0.0 { Kernel::Poly { gamma: -p(2), degree: 3, coef0: 1.0 } } else { Kernel::Rbf { gamma: p(2) } }).unwrap());
        let teacher = xs.clone().map_or(g.clone(), |xs| Arc::new(Gram::new(xs, Kernel::Rbf { gamma: 0.1 }).unwrap()));
        let data = support::Data { x: g, teacher, labels: y.iter().map(|&v| if v > 0.0 { 1.0 } else { -1.0 }).collect(), targets: y.clone() };
        let tol = env("TOL", 1e-3);
        let mut acc = Accuracy::Absolute(tol);
        let problem = match f[0] {
            "c" => data.c_svm(p(3)), "svr" => data.svr(p(3), 0.1), "plus" => data.svm_plus(p(3), p(4), true), "dplus" => data.svm_plus(p(3), p(4), false),
            "nu" => { acc = Accuracy::OfMultiplier { row: 1, tolerance: tol }; data.nu_form(data.c_svm(1.0), p(3)) }
            "nuplus" => { acc = Accuracy::OfMultiplier { row: 2, tolerance: tol }; data.nu_form(data.svm_plus(1.0, p(4), false), p(3)) }
            "nusvr" => data.nu_svr(p(3), p(4)), "svrplus" => data.svr_plus(p(3), p(4)), "log" => data.logistic(p(3)), "dwd" => data.dwd(p(3)),
            "l2" => data.squared(p(3), 0.0), "ls" => data.squared(p(3), f64::NEG_INFINITY), "svdd" => { acc = Accuracy::OfMultiplier { row: 0, tolerance: tol }; data.svdd(p(3)) }
            _ => panic!() };
        let limit = env("SECS", 10.0);
        let mut s = Solver::new(problem, Options { memory: (env("MEM", 4000.0) * 1e6) as usize, monitor: Some(Arc::new(move |_| t.elapsed().as_secs_f64() < limit)) }).unwrap();
        let status = s.solve(acc, u64::MAX);
        if env("PATHS", 0.0) > 0.0 { let t0 = t.elapsed(); let (mut prev, mut cur): (Vec<f64>, Vec<f64>) = (vec![], s.point().to_vec());
            for k in 0..20 { let (t, st) = (Instant::now(), s.steps()); let r = env("PATHS", 0.0);
            if f[0].starts_with("nu") { s.update(|p| p.equalities.last_mut().unwrap().value *= r); } else { s.update(|p| p.terms.iter_mut().for_each(|t| t.weight *= r)); }
            if env("EXTRAP", 0.0) > 0.0 && k > 0 { let z: Vec<f64> = cur.iter().zip(&prev).map(|(a, b)| if *a == 0.0 || *a == 1.0 { *a } else { a + env("EXTRAP", 0.0) * (a - b) }).collect(); s.move_to(&z); }
            let status = s.solve(acc, u64::MAX); prev = std::mem::replace(&mut cur, s.point().to_vec()); if k % 5 == 4 { print!("{status:?} {:.1?} {}; ", t.elapsed(), s.steps() - st); } } println!("first {t0:.1?}"); }
        let err = s.margin_error();
        let (pr, z) = (s.problem(), s.point());
        let obj: f64 = (0..pr.terms.len()).map(|t| pr.terms[t].weight / 2.0 * pr.expansion(t, z).iter().zip(s.margins(t)).map(|(a, b)| a * b).sum::<f64>()).sum::<f64>() + z.iter().zip(&pr.linear).map(|(a, b)| a * b).sum::<f64>();
        let free = (0..z.len()).filter(|&v| z[v] > pr.lower[v] && z[v] < pr.upper[v]).count();
        line = format!("{status:?} obj {:.3} steps {} sv {} free {free} err {err:.1e} nu {:.4} y {:.4}", -obj * pr.terms[0].weight, s.steps(), z.iter().filter(|&&v| v != 0.0).count(), z[..y.len()].iter().sum::<f64>() / y.len() as f64, s.multipliers().last().unwrap());
        if env("CHECK", 0.0) > 0.0 { let e = pr.terms[0].gram.product(&pr.expansion(0, z)); line += &format!(" true err {:.1e}", pr.terms[0].weight * e.iter().zip(s.margins(0)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)); }
        if env("PREDICT", 0.0) > 0.0 { let c = pr.expansion(0, z); let rows: Vec<usize> = (0..c.len()).filter(|&i| c[i] != 0.0).collect(); let test = read(&format!("{name}.test")).0; let sv = Arc::new(x.select(&rows));
            for a in [1e-2, 1e-9] { let t = Instant::now(); let e = Expansion::new(sv.clone(), pr.terms[0].gram.kernel(), vec![rows.iter().enumerate().map(|(k, &i)| (k as u32, c[i] * pr.terms[0].weight)).collect()]); e.apply(&test, a); let all = t.elapsed(); let one = test.select(&[0]); let t = Instant::now(); e.apply(&one, a); line += &format!(" predict {all:?} one {:?}", t.elapsed()); } }
        line += &format!(" entries {}M", 0usize >> 20); drop(s);
        best = best.min(t.elapsed().as_secs_f64());
        }
        if env("BRIEF", 0.0) > 0.0 { print!("{arg} {best:.3} ({}/{})  ", 0usize >> 20, 0usize >> 20); } else { println!("{arg:10} {best:.4}s {line}"); }
        logs.push(best.ln());
    }
    println!("geomean {:.4}", (logs.iter().sum::<f64>() / logs.len() as f64).exp());
}
