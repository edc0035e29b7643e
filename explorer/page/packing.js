// Writes a set of a map's places as a short text for the address, and reads it back.
//
// The places form runs that are in turn outside and inside the set. Each run's length is written in Elias's gamma
// code, six bits to a character. So "all" takes a few characters, and any set at most one for every four uses.

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

// A checksum of the uses' tokens. On another map the same places are other uses, which must not be selected.
function checksum(places, tokens) {
  return places.reduce((sum, place) => (sum * 31 + tokens[place] + 1) % 2147483647, places.length).toString(36);
}

export function pack(chosen, tokens) {
  if (!chosen?.size) return null;
  const places = [...chosen].sort((a, b) => a - b);
  const gamma = (length) => length.toString(2).padStart(2 * length.toString(2).length - 1, "0");
  let [bits, start, end] = ["", -1, -1];
  for (const place of places) {
    if (!chosen.has(place - 1)) start = place;
    if (chosen.has(place + 1)) continue;
    bits += gamma(start - end) + gamma(place + 1 - start);
    end = place + 1;
  }
  const text = bits.match(/.{1,6}/g).map((six) => DIGITS[parseInt(six.padEnd(6, "0"), 2)]);
  return `${text.join("")}.${checksum(places, tokens)}`;
}

// Returns null if the text is damaged, or was written for other uses.
export function unpack(text, tokens) {
  if (!text) return new Set();
  const [digits, check] = text.split(".");
  const bits = [...digits].map((digit) => DIGITS.indexOf(digit).toString(2).padStart(6, "0")).join("");
  const places = [];
  let [read, place, isInside] = [0, -1, false];
  for (let lead; (lead = bits.indexOf("1", read)) >= 0; isInside = !isInside) {
    read = 2 * lead - read + 1;
    const end = place + parseInt(bits.slice(lead, read), 2);
    if (end > tokens.length) return null;
    while (isInside && place < end) places.push(place++);
    place = end;
  }
  return checksum(places, tokens) === check ? new Set(places) : null;
}
