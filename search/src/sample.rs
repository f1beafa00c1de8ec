//! Projects a plan's total from some of its jobs.
//!
//! A few jobs are far larger than the rest, so a sample usually falls a little short and now and then
//! far over. The interval leans upwards to match, by the cubic transformation of P. Hall, "On the
//! removal of skewness by transformation" (1992).

/// The fewest values from which the variance can be estimated well enough.
const MIN_VALUES: u64 = 30;
/// The most skew that the sample's mean may have. With more, a few values dominate the sum.
const MAX_SKEW: f64 = 0.4;

/// A fair sample of values that are not negative, such as the counts of a plan's first jobs.
///
/// ```
/// let sample: nqueens_search::Sample = (0..100).map(|job| f64::from(job % 10)).collect();
/// let total = sample.total(1000).unwrap();
/// assert_eq!(total.estimate, 4500.0);
/// assert!(3900.0 < total.low && total.high < 5100.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// The number of values.
    pub len: u64,
    /// Their sum.
    pub sum: f64,
    /// The sum of their squares.
    pub squares: f64,
    /// The sum of their cubes.
    pub cubes: f64,
}

/// An estimate, and bounds that hold the truth about 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The expected value.
    pub estimate: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

impl Sample {
    /// Adds one value.
    pub fn add(&mut self, value: f64) {
        self.merge(Self {
            len: 1,
            sum: value,
            squares: value * value,
            cubes: value * value * value,
        });
    }

    /// Adds the values of another sample.
    pub fn merge(&mut self, other: Self) {
        self.len += other.len;
        self.sum += other.sum;
        self.squares += other.squares;
        self.cubes += other.cubes;
    }

    /// The sum of all `population` values, or `None` if the sample is too small to say.
    pub fn total(&self, population: u64) -> Option<Interval> {
        if self.len >= population {
            return Some(Interval {
                estimate: self.sum,
                low: self.sum,
                high: self.sum,
            });
        }

        let len = self.len as f64;
        let population = population as f64;
        let mean = self.sum / len;
        let variance = self.squares / len - mean * mean;
        let third_moment = self.cubes / len - 3.0 * mean * variance - mean.powi(3);
        // If all values are equal, the skew is NaN. The test below then fails, and gives no estimate.
        let skew = third_moment / (variance.powi(3) * len).sqrt();
        if !(self.len >= MIN_VALUES && skew.abs() <= MAX_SKEW) {
            return None;
        }

        let error = (variance / (len - 1.0) * (1.0 - len / population)).sqrt();
        // Student's t at 97.5%, to first order in 1 / len.
        let t = 1.96 + 2.5 / (len - 1.0);
        let low = population * (mean - error * unskewed(t, skew));
        let high = population * (mean - error * unskewed(-t, skew));
        Some(Interval {
            estimate: population * mean,
            low: low.max(self.sum),
            high,
        })
    }
}

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sample = Self::default();
        for value in values {
            sample.add(value);
        }
        sample
    }
}

/// The quantile of a studentised mean with this skew, given the quantile without it.
fn unskewed(quantile: f64, skew: f64) -> f64 {
    let shifted = quantile - skew / 6.0;
    let root = (1.0 + skew * shifted).cbrt();
    3.0 * shifted / (root * root + root + 1.0)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn the_interval_holds_the_total_of_skewed_values_about_95_times_in_100() {
        let mut random = StdRng::seed_from_u64(1);
        // Exponentially distributed.
        let plain: Vec<f64> = (0..20_000).map(|_| -random.random::<f64>().ln()).collect();
        let squared = plain.iter().map(|value| value * value).collect();
        let mostly_zero = plain.iter().map(|value| (value - 2.0).max(0.0)).collect();
        let few = plain[..100].to_vec();
        for (values, len) in [(plain, 30), (squared, 200), (mostly_zero, 200), (few, 60)] {
            let truth: f64 = values.iter().sum();
            let mut intervals = Vec::new();
            for _ in 0..2000 {
                let sample: Sample = values.choose_multiple(&mut random, len).copied().collect();
                intervals.extend(sample.total(values.len() as u64));
            }

            let held = intervals
                .iter()
                .filter(|interval| (interval.low..=interval.high).contains(&truth));
            let share = held.count() as f64 / intervals.len() as f64;
            assert!(
                intervals.len() > 1000 && (0.92..0.98).contains(&share),
                "{share} of {}",
                intervals.len()
            );
        }
    }

    #[test]
    fn a_sample_that_is_short_or_flat_or_dominated_by_one_value_gives_no_estimate() {
        fn total(len: u32, value: fn(u32) -> u32) -> Option<Interval> {
            let sample: Sample = (0..len).map(value).map(f64::from).collect();
            sample.total(1000)
        }

        assert_eq!(total(0, |i| i), None);
        assert_eq!(total(29, |i| i), None);
        assert_eq!(total(500, |_| 0), None);
        assert_eq!(total(500, |i| if i == 0 { 1000 } else { i % 2 }), None);
        assert_eq!(
            total(1000, |_| 2),
            Some(Interval {
                estimate: 2000.0,
                low: 2000.0,
                high: 2000.0
            })
        );
    }
}
