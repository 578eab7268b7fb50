// Light and dark. The colours are in page.css, from where the canvases take them too.

/** @type {Map<string, string>} */
const themeColours = new Map();

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {boolean} dark */
export function setDark(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  themeColours.clear();
  document.dispatchEvent(new Event("themechange"));
}

export function followSystemTheme() {
  const query = matchMedia("(prefers-color-scheme: dark)");
  query.addEventListener("change", () => setDark(query.matches));
  setDark(query.matches);
}

/** @param {string} name */
export function themeColour(name) {
  let colour = themeColours.get(name);
  if (colour === undefined) {
    colour = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
    themeColours.set(name, colour);
  }
  return colour;
}

/**
 * A colour near a hue, on which the theme's text can be read.
 * @param {number} hue
 * @param {number} spread How far the hue may stray.
 * @param {number} seed Equal seeds give equal colours.
 */
export function tint(hue, spread, seed, saturation = 1) {
  const random = (Math.imul(seed + 1, 0x9e3779b1) >>> 0) / 2 ** 32;
  const [most, lightness] = isDark() ? [42, 29] : [78, 76];
  const shade = ((random * 7) % 1) * 7;
  return `hsl(${hue + (random - 0.5) * spread} ${most * saturation}% ${lightness + shade}%)`;
}
