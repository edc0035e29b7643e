// Draws a crowd of points as plain dots, straight into pixels. That stays smooth without a graphics card.

import { $ } from "./dom.js";

const canvas = $("dots");
let picture = null;

// Each pixel of a dot: how far it is from the first, and how much of it is covered.
function stampOf(side, size, width) {
  const [steps, covers] = [[], []];
  for (let row = 0; row < side; row++) {
    for (let column = 0; column < side; column++) {
      const cover = Math.min(1, size / 2 + 0.5 - Math.hypot(row - (side - 1) / 2, column - (side - 1) / 2));
      if (cover > 0.1) [steps[steps.length], covers[covers.length]] = [4 * (row * width + column), cover];
    }
  }
  return [Int32Array.from(steps), Float32Array.from(covers)];
}

export const hideDots = () => (canvas.hidden = true);

// `view` has the plane's left and top, and how much of it a pixel covers. `fade` pales all but opaque dots.
export function drawDots(groups, points, [left, top, scale], size, fade) {
  canvas.hidden = false;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio) || 1);
  if (picture?.width !== width || picture.height !== height) {
    picture = new ImageData(width, height);
    Object.assign(canvas, { width, height });
  }
  const [pixels, zoom, side] = [picture.data.fill(255), devicePixelRatio / scale, Math.ceil(size * devicePixelRatio)];
  const [steps, covers] = stampOf(side, size * devicePixelRatio, width);
  for (const opaque of [false, true]) {
    for (const { style, places, alpha } of groups) {
      const [red, green, blue] = [1, 3, 5].map((at) => parseInt(style.colour.slice(at, at + 2), 16));
      for (let at = 0; at < places.length; at++) {
        if ((alpha[at] === 1) !== opaque) continue;
        const column = Math.round((points.x[places[at]] - left) * zoom - side / 2);
        const row = Math.round((top - points.y[places[at]]) * zoom - side / 2);
        if (column < 0 || row < 0 || column + side > width || row + side > height) continue;
        const [first, strength] = [4 * (row * width + column), opaque ? 1 : alpha[at] * fade];
        for (let part = 0; part < steps.length; part++) {
          const pixel = first + steps[part];
          const share = covers[part] * strength;
          pixels[pixel] += (red - pixels[pixel]) * share;
          pixels[pixel + 1] += (green - pixels[pixel + 1]) * share;
          pixels[pixel + 2] += (blue - pixels[pixel + 2]) * share;
        }
      }
    }
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}
