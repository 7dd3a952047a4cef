// Finds names, whatever their case, accents and order of words, and suggests near ones.

const SUGGESTED = 8;
const LEAST_LIKENESS = 0.45;
// Letters that Unicode does not take apart into a plain one and an accent.
const PLAIN_LETTERS = {
  ł: "l",
  ø: "o",
  đ: "d",
  ð: "d",
  ħ: "h",
  ı: "i",
  ß: "ss",
  æ: "ae",
  œ: "oe",
  þ: "th",
};

const plain = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[^ -~]/g, (letter) => PLAIN_LETTERS[letter] ?? letter);

const wordsOf = (text) => text.split(/[\s,_]+/).filter(Boolean);

function letterPairs(word) {
  const padded = ` ${word} `;
  return new Set([...Array(word.length + 1).keys()].map((at) => padded.slice(at, at + 2)));
}

/** Dice's coefficient, from 0 to 1. */
const likeness = (a, b) => (2 * [...a].filter((pair) => b.has(pair)).length) / (a.size + b.size);

class Finder {
  /** Items are places in `names` and `ids`. Matches that are equally good keep their `order`. */
  constructor(names, ids, order = [...names.keys()]) {
    Object.assign(this, { order, names: names.map(plain), ids: ids.map(plain) });
  }

  /** Whole names come first, then those that begin with the text, then the rest. */
  matches(typed) {
    const { names, ids } = this;
    const text = plain(typed.trim());
    const words = wordsOf(text);
    const rank = (item) =>
      names[item] === text || ids[item] === text ? 0 : names[item].startsWith(text) ? 1 : 2;
    return this.order
      .filter((item) => words.every((word) => `${names[item]} ${ids[item]}`.includes(word)))
      .sort((a, b) => rank(a) - rank(b));
  }

  suggestions(typed) {
    const wanted = wordsOf(plain(typed)).slice(0, 4).map(letterPairs);
    const merit = (item) => {
      const own = wordsOf(this.names[item]).map(letterPairs);
      const best = (word) => Math.max(0, ...own.map((each) => likeness(word, each)));
      return sum(wanted.map(best)) / wanted.length;
    };
    return this.order
      .map((item) => ({ item, merit: merit(item) }))
      .filter((each) => each.merit >= LEAST_LIKENESS)
      .sort((a, b) => b.merit - a.merit)
      .slice(0, SUGGESTED)
      .map(({ item }) => item);
  }
}
