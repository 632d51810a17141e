/** @param {Intl.DateTimeFormatOptions} options */
const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;

export const day = formatter({ month: "short", day: "numeric" });
export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
const exactClock = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** @param {number} time */
export function moment(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? exactClock(time) : `${day(time)}, ${clock(time)}`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} name */
export function titled(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}
