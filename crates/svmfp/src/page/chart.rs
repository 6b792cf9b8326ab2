//! Charts in SVG: axes, marks and a legend.

use super::html::{element, escape};
use crate::significant;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 330.0;
/// The edges of the plotting area.
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// Colours that stay apart for readers with a colour deficiency (Okabe and Ito).
const COLOURS: [&str; 8] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#b8a900"];

/// The colour of a series. Beyond the palette, hues follow the golden angle.
pub fn colour(series: usize) -> String {
    COLOURS.get(series).map_or_else(|| format!("hsl({} 55% 48%)", series * 137 % 360), |own| own.to_string())
}

/// An axis.
#[derive(Clone)]
pub struct Scale {
    label: String,
    low: f64,
    high: f64,
    is_log: bool,
}

impl Scale {
    /// An axis with some room around the finite values.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>, is_log: bool) -> Scale {
        let values =
            values.into_iter().map(|value| if is_log { value.log10() } else { value }).filter(|own| own.is_finite());
        let (low, high) =
            values.map(|own| (own, own)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        let room = if high - low > 1e-9 * high.abs() { (high - low) / 25.0 } else { high.abs().max(1.0) / 10.0 };
        Scale { label: label.into(), low: low - room, high: high + room, is_log }
    }

    /// An axis from zero.
    pub fn up_to(label: &str, high: f64) -> Scale {
        Scale { label: label.into(), low: 0.0, high: if high > 0.0 { 1.05 * high } else { 1.0 }, is_log: false }
    }

    /// How far along it a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (if self.is_log { value.log10() } else { value } - self.low) / (self.high - self.low)
    }

    /// The value that is so far along it.
    pub fn at(&self, share: f64) -> f64 {
        let place = self.low + share * (self.high - self.low);
        if self.is_log { 10.0_f64.powf(place) } else { place }
    }

    /// A few round values.
    fn ticks(&self) -> Vec<f64> {
        let decades = self.is_log && self.high - self.low >= 1.0;
        if decades && self.high - self.low < 2.7 {
            let decade = |power: i32| [1.0, 2.0, 5.0].map(|own| own * 10.0_f64.powi(power));
            let values = (self.low.floor() as i32..=self.high as i32).flat_map(decade);
            return values.filter(|value| (0.0..=1.0).contains(&self.share(*value))).collect();
        }
        let (low, high) = if decades { (self.low, self.high) } else { (self.at(0.0), self.at(1.0)) };
        let (least, decade) = ((high - low) / 7.0, 10.0_f64.powf(((high - low) / 7.0).log10().floor()));
        let step =
            [1.0, 2.0, 5.0].map(|own| own * decade).into_iter().find(|own| *own >= least).unwrap_or(10.0 * decade);
        let step = if decades { step.ceil() } else { step };
        let places = (0..8).map(|k| ((low / step).ceil() + f64::from(k)) * step).filter(|place| *place <= high);
        places.map(|place| if decades { 10.0_f64.powf(place) } else { place }).collect()
    }
}

/// A chart that is being drawn. Places are in the units of its axes.
pub struct Chart {
    pub x: Scale,
    pub y: Scale,
    marks: String,
    legend: String,
}

impl Chart {
    pub fn new(x: Scale, y: Scale) -> Chart {
        Chart { x, y, marks: String::new(), legend: String::new() }
    }

    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (LEFT + self.x.share(x) * (RIGHT - LEFT), BOTTOM - self.y.share(y) * (BOTTOM - TOP))
    }

    fn trace(&self, points: &[(f64, f64)]) -> String {
        let places = points.iter().map(|point| self.place(*point)).enumerate();
        places.map(|(at, (x, y))| format!("{}{x:.1} {y:.1}", if at == 0 { 'M' } else { 'L' })).collect()
    }

    /// Lines through each list of points. `class` names a rule of the style sheet.
    pub fn lines(&mut self, lines: &[Vec<(f64, f64)>], class: &str, colour: &str) {
        let path: String = lines.iter().map(|points| self.trace(points)).collect();
        self.marks += &format!("<path class=\"{class}\" color=\"{colour}\" d=\"{path}\"/>\n");
    }

    /// Filled rectangles, each by two opposite corners.
    pub fn boxes(&mut self, boxes: &[[(f64, f64); 2]], class: &str, colour: &str) {
        let outlines: Vec<_> = boxes.iter().map(|&[a, b]| vec![a, (b.0, a.1), b, (a.0, b.1)]).collect();
        self.lines(&outlines, class, colour);
    }

    /// A dot at each point.
    pub fn dots(&mut self, points: impl IntoIterator<Item = (f64, f64)>, class: &str, colour: &str) {
        self.lines(&points.into_iter().map(|point| vec![point; 2]).collect::<Vec<_>>(), class, colour);
    }

    /// A dashed upright line.
    pub fn rule(&mut self, x: f64) {
        if (0.0..=1.0).contains(&self.x.share(x)) {
            self.lines(&[vec![(x, self.y.at(0.0)), (x, self.y.at(1.0))]], "rule", "inherit");
        }
    }

    /// Names a colour in the legend.
    pub fn key(&mut self, name: &str, colour: &str) {
        self.legend += &format!("<span><i style=\"background:{colour}\"></i>{}</span> ", escape(name));
    }

    fn axes(&self) -> String {
        let upright = self.x.ticks().into_iter().map(|value| {
            let (x, y, text) = (self.place((value, 1.0)).0, BOTTOM + 17.0, significant(value, 6));
            format!("<path class=\"grid\" d=\"M{x:.1} {TOP}V{BOTTOM}\"/><text x=\"{x:.1}\" y=\"{y}\">{text}</text>")
        });
        let level = self.y.ticks().into_iter().map(|value| {
            let (x, y, text) = (LEFT - 6.0, self.place((1.0, value)).1, significant(value, 6));
            format!("<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/><text class=\"end\" x=\"{x}\" y=\"{y:.1}\">{text}</text>")
        });
        let (across, down) = (LEFT.midpoint(RIGHT), TOP.midpoint(BOTTOM));
        upright.chain(level).collect::<String>()
            + &format!("<text x=\"{across}\" y=\"{}\">{}</text>", HEIGHT - 8.0, escape(&self.x.label))
            + &format!("<text transform=\"translate(13 {down}) rotate(-90)\">{}</text>", escape(&self.y.label))
    }

    /// The finished figure.
    pub fn figure(self, caption: &str) -> String {
        format!(
            "<figure><svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{}\">\n{}\n{}</svg><div class=\"legend\">{}</div>{}</figure>\n",
            escape(caption),
            self.axes(),
            self.marks,
            self.legend,
            element("figcaption", caption)
        )
    }
}
