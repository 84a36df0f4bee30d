// What a profile is taken on. It shares no task with the workload.
function distance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      next.push(Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length];
}

function insert(node, key) {
  if (node === null) return { key, left: null, right: null };
  if (key < node.key) node.left = insert(node.left, key);
  else node.right = insert(node.right, key);
  return node;
}
const height = (node) => (node ? 1 + Math.max(height(node.left), height(node.right)) : 0);
let root = null;
for (let i = 1; i < 40000; i++) root = insert(root, Math.sin(i) * 0.5);

const words = [];
for (let i = 0; i < 20000; i++) words.push((i * 2654435761 % 1000003).toString(36));
const short = new Set(words.join(" ").replace(/[aeiou]+/g, "_").split(" ").filter((word) => word.length < 4));
`${distance("kitten".repeat(90), "sitting".repeat(80))} ${height(root)} ${[...short].sort()[0]}`;
