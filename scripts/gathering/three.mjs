// Prints the shaders that three.js writes for some lit scenes, as JSON. The argument is its module.
const three = await import(process.argv[2]);

const sources = [];
const answers = {
  getParameter: (name) => (name === "VERSION" ? "WebGL 2" : 32),
  getShaderPrecisionFormat: () => ({ precision: 23 }),
  shaderSource: (_, text) => sources.push(text),
};
// A context that draws nothing. Each of its constants is its own name.
const context = new Proxy(answers, {
  get: (known, name) => known[name] ?? (/^[A-Z]/.test(name) ? name : () => ({})),
});
const canvas = { width: 1, height: 1, addEventListener() {} };

const maps = (...names) => Object.fromEntries(names.map((x) => [`${x}Map`, new three.Texture()]));
const textured = { map: new three.Texture(), ...maps("normal", "ao", "emissive") };
const metal = { ...textured, ...maps("roughness", "metalness") };
const materials = {
  lambert: new three.MeshLambertMaterial({ ...textured, alphaTest: 0.5 }),
  phong: new three.MeshPhongMaterial({ ...maps("bump", "specular", "displacement") }),
  toon: new three.MeshToonMaterial({ ...textured, ...maps("gradient") }),
  standard: new three.MeshStandardMaterial({ ...metal, side: three.DoubleSide }),
  paint: new three.MeshPhysicalMaterial({ ...metal, clearcoat: 1, iridescence: 1 }),
  cloth: new three.MeshPhysicalMaterial({ ...metal, sheen: 1, anisotropy: 1, alphaHash: true }),
  glass: new three.MeshPhysicalMaterial({ ...metal, transmission: 1, dispersion: 1 }),
};
const scenes = {
  sun: [three.DirectionalLight, three.HemisphereLight],
  room: [three.PointLight, three.PointLight, three.SpotLight, three.RectAreaLight],
};

const shaders = {};
for (const [place, lights] of Object.entries(scenes)) {
  for (const [name, material] of Object.entries(materials)) {
    const renderer = new three.WebGLRenderer({ canvas, context });
    renderer.shadowMap.enabled = true;
    renderer.toneMapping = three.ACESFilmicToneMapping;
    const scene = new three.Scene();
    scene.fog = new three.FogExp2();
    for (const Light of lights) {
      const light = new Light();
      light.castShadow = "shadow" in light;
      scene.add(light);
    }
    const Mesh = place === "room" ? three.SkinnedMesh : three.Mesh;
    scene.add(new Mesh(new three.BoxGeometry(), material));
    renderer.compile(scene, new three.PerspectiveCamera());
    shaders[`${name}_${place}`] = sources.splice(0);
  }
}
console.log(JSON.stringify(shaders));
