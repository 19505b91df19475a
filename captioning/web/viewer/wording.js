// Numbers and lists, as the page writes them.

/** @typedef {[number, number, number, number]} Estimate n, the value, and the ends of its 95% interval. */

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** @param {number} value @param {{digits?: number, isSigned?: boolean}} [options] */
export function decimal(value, { digits = 1, isSigned = false } = {}) {
  const sign = isSigned && value > 0 ? "+" : "";
  return sign + value.toFixed(digits).replace("-", "−");
}

/** @param {Estimate} estimate @param {boolean} [isSigned] */
export function interval([, , low, high], isSigned = false) {
  return `${decimal(low, { isSigned })} to ${decimal(high, { isSigned })}`;
}

/**
 * As in "4.2% (3.1 to 5.6)".
 * @param {Estimate} estimate @param {string} unit @param {boolean} [isSigned]
 */
export function withInterval(estimate, unit, isSigned = false) {
  return `${decimal(estimate[1], { isSigned })}${unit} (${interval(estimate, isSigned)})`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string[]} phrases */
export function listed(phrases) {
  return new Intl.ListFormat("en-GB").format(phrases);
}

/** @param {string} word */
export function quoted(word) {
  return `“${word}”`;
}
