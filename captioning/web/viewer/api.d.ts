// Written by scripts/write_page_types.py. Edit the Python types, and run that again.

export type Backbone = {
  name: string;
  downloaded: number;
  size: number;
};
export type BrowserScale = {
  label: string;
  colors: Array<[number, number, number, number]>;
  low: number;
  high: number;
  ticks: Array<string>;
  logarithmic: boolean;
  level: number;
  shade: number;
};
export type CaseRequest = {
  notes?: Record<string, Note>;
  subject: Subject;
  models?: Array<string>;
  beam?: number | null;
  map?: string;
  whatIf?: WhatIf;
  noise?: Noise;
  pictures?: boolean;
};
export type CaseView = {
  id: string;
  references: Array<string>;
  change: string;
  credit: string;
  boxes: Array<Array<TrueBox>>;
  records: Array<RecordView>;
  pictures?: Array<PictureView>;
  problem?: string;
};
export type CheckRequest = {
  notes?: Record<string, Note>;
  subject: Subject;
  models?: Array<string>;
  beam?: number | null;
  map?: string;
  whatIf?: WhatIf;
  noise?: Noise;
  pictures?: boolean;
  captions: Array<ShownCaption>;
};
export type Checked = {
  verdicts: Record<string, Judged>;
  remarks: Record<string, Array<string>>;
  causes: Record<string, Array<string>>;
};
export type ComparedCaption = {
  title: string;
  caption: string;
  warnings: Array<string>;
  outcome: string;
};
export type Comparison = {
  fixed: number;
  broken: number;
  unchanged: number;
  right: Estimate;
  CIDEr: Estimate | null;
  pointing: Estimate | null;
};
export type Concept = {
  name: string;
  attention: number;
  detected: number | null;
  pull: number | null;
  firstPull: number | null;
};
export type DeletionCurves = {
  cases: number;
  maps: number;
  deleted: Array<number>;
  top: Array<number>;
  random: Array<number>;
  control: "deleted" | "moved";
};
export type Descriptions = {
  views: Record<string, ViewDescription>;
  usual: string;
  ofWords: Array<string>;
  looks: Record<string, Record<string, Look>>;
  marks: Array<Mark>;
  boxLegend: LegendEntry;
  tiles: Array<number>;
  tileLegend: Array<LegendEntry>;
  habit?: Shading;
};
export type Download = {
  name: string;
  base64: string;
};
export type EditNotesRequest = {
  edits: Array<NoteEdit>;
};
export type Estimate = [number, number, number, number];
export type Explained = {
  id: string;
  references: Array<string>;
  change: string;
  credit: string;
  boxes: Array<Array<TrueBox>>;
  records: Array<RecordView>;
  pictures?: Array<PictureView>;
  problem?: string;
  switched: Record<string, number>;
  isCached: boolean;
};
export type ExportRequest = {
  notes?: Record<string, Note>;
  run: string;
  filter?: WantedCases;
  format: string;
  ticked?: Array<string>;
  look?: FigureOptions;
};
export type FigureOptions = {
  view?: "changed" | "unchanged" | "perturbed" | "difference" | "matches" | "overview";
  style?: "spotlight" | "heat" | "cells" | "off";
  pin?: number | string | null;
  pin_model?: string | null;
  opacity?: number;
  smooth?: boolean;
  boxes?: boolean;
  width?: "one" | "two";
  columns?: number | null;
  rows?: number | null;
  words?: "all" | Array<string> | null;
  ids?: boolean;
  truth?: boolean;
  habit?: boolean;
  whole?: boolean;
  names?: Record<string, string>;
};
export type FigureRequest = {
  notes?: Record<string, Note>;
  subject: Subject;
  models?: Array<string>;
  beam?: number | null;
  map?: string;
  whatIf?: WhatIf;
  noise?: Noise;
  pictures?: boolean;
  format: string;
  isCached?: boolean;
  isChecked?: boolean;
  look?: FigureOptions;
};
export type FindingView = {
  name: string;
  kind: string;
  sentence: string;
  cases: number;
  against: string;
  thumbnails: Array<PictureView>;
};
export type Findings = {
  findings: Array<FindingView>;
  isSearched: boolean;
  picturesLeftOut: number;
};
export type FindingsRequest = {
  notes?: Record<string, Note>;
  run: string;
  model?: string;
  against?: string;
  embeds?: boolean;
};
export type HTTPValidationError = {
  detail?: Array<ValidationError>;
};
export type Habit = {
  wrong: Estimate;
  true: Estimate;
  difference: Estimate;
  sentence: string;
};
export type Heading = {
  data: string;
  model: string;
  against: string;
  others: Array<string>;
  filter: Array<string>;
  notices: Array<string>;
  listed: number;
  isPicked: boolean;
  scope: Array<string>;
  summary: Summary;
  chairProtocol: string;
  findings: Findings;
  methods: string;
};
export type ImportNotesRequest = {
  notes?: Record<string, Note>;
  run: string;
  upload: string;
};
export type ImportedNotes = {
  edits: Array<NoteEdit>;
  total: number;
  matching: number;
  kept: number;
};
export type Judged = {
  outcome: "right" | "wrong" | "not judged";
  label: string;
  reason: string;
  mistakes: Array<string>;
  source: string;
  marks: Array<boolean | null>;
  reasons: Array<string>;
  sources: Array<string>;
  sightings: Array<Sighting>;
  doubt: number | null;
  support: number | null;
  cutOff: boolean;
  wasLookedAt: boolean;
  mayBeChecked: boolean;
};
export type Label = {
  text: string;
  x: number;
  y: number;
  colour?: string;
};
export type Layer = {
  map: "changed" | "unchanged" | "difference" | "spatial";
  planes: Array<number>;
  only?: MarkedCells;
  colour?: string;
};
export type LegendEntry = {
  key: "" | "line" | "bar" | "hidden" | "painted" | "erased" | "drawn" | "box";
  text: string;
  colour?: string;
  scale?: string;
};
export type Limits = {
  minutes: number;
  bytes: number;
  files: number;
  draws: number;
  beam: number;
  note: number;
  models: number;
};
export type Look = {
  paint: "spotlight" | "heat" | "cells" | "line" | "off";
  legend: Array<LegendEntry>;
  hint?: string;
  tint?: number;
};
export type LookingSetup = {
  canLook: boolean;
  gigabytes: number;
};
export type MapTest = {
  curves: Record<string, DeletionCurves | string>;
};
export type Mark = {
  grid: [number, number];
  cells: Array<Array<number>>;
  legend: LegendEntry;
};
export type MarkedCells = {
  grid: [number, number];
  cells: Array<Array<number>>;
};
export type NamedMaps = {
  records: Record<string, RecordView>;
};
export type NamedMapsRequest = {
  notes?: Record<string, Note>;
  subject: Subject;
  models?: Array<string>;
  beam?: number | null;
  map?: string;
  whatIf?: WhatIf;
  noise?: Noise;
  pictures?: boolean;
  model: string;
  names: Array<string>;
};
export type NamingView = {
  side: number;
  crop: [number, number, number, number];
  names: Array<[string, number]>;
};
export type NewRun = {
  run: string;
  title: string;
  models: Array<string>;
};
export type NewRunRequest = {
  uploads: Array<string>;
  pairs: boolean;
  pairing?: "neighbours" | "halves";
  models: Array<string>;
};
export type Noise = {
  gamma?: number;
  c?: number;
  seed?: number;
  draws?: number;
};
export type NoiseDefaults = {
  gamma: number;
  c: number;
  draws: number;
};
export type NoiseReply = {
  records: Array<Noisy | null>;
};
export type Noisy = {
  record: RecordView;
  draws: number;
  flips: number;
  rewordings: number;
};
export type Note = {
  tags: Array<string>;
  text: string;
  verdicts?: Record<string, "right" | "wrong" | "not judged">;
};
export type NoteEdit = {
  key: string;
  change: TagEdit | TextEdit | VerdictEdit;
};
export type NoteKey = {
  key: string;
};
export type NoteKeyRequest = {
  notes?: Record<string, Note>;
  run: string;
  case: string;
};
export type OfferedExample = {
  id: string;
  title: string;
  credit: string;
  pair: boolean;
  thumbnail: string;
};
export type OfferedModel = {
  name: string;
  title: string;
  pictures: Array<number>;
  maps: Array<string>;
  companion: string | null;
};
export type OpenedRun = {
  earlierIds: Array<string>;
  title: string;
  data: string;
  pairs: boolean;
  models: Array<RunModel>;
  notices: Array<string>;
  mayBeJudgedAgain: boolean;
  isOwn: boolean;
  isDownloadable: boolean;
  minutesLeft: number | null;
};
export type OwnPictures = {
  uploads: Array<string>;
  title: string;
  thumbnail: string;
};
export type OwnPicturesRequest = {
  uploads: Array<string>;
};
export type PairOrder = {
  positions: Array<number>;
};
export type PairOrderRequest = {
  names: [string, string];
};
export type PairStepsView = {
  case: CaseView;
  width: number;
  features: Array<Array<Array<number>>>;
  colours: Array<Array<[number, number, number]>>;
  similarity: Array<Array<number>>;
  similarityRange: [number, number];
  sources: Array<Array<Array<[number, number]>>>;
  subtracted: Array<number>;
  vectors: Array<Array<number>>;
  vectorsOfEmptyMap: Array<Array<number>>;
  namings: Array<NamingView> | null;
  departures: Record<string, string>;
};
export type PhotoStepsView = {
  case: CaseView;
  concepts: number;
  conceptMaps: Array<Array<number>>;
  departures: Record<string, string>;
};
export type PictureView = {
  url: string;
  aspect: number;
};
export type PlanRequest = {
  uploads: Array<string>;
  pairs: boolean;
  pairing?: "neighbours" | "halves";
};
export type PlannedCase = {
  pictures: Array<string>;
  thumbnails: Array<PictureView>;
  problem: string;
  references: number;
};
export type PredictionsRequest = {
  notes?: Record<string, Note>;
  run: string;
  uploads: Array<string>;
};
export type RafDraw = {
  caption: string;
  reward: number;
  noise: Array<Array<[number, number]>>;
};
export type RafRequest = {
  notes?: Record<string, Note>;
  subject: Subject;
  models?: Array<string>;
  beam?: number | null;
  map?: string;
  whatIf?: WhatIf;
  noise?: Noise;
  pictures?: boolean;
  reference?: string;
  mistake?: number | null;
};
export type RafRound = {
  outcome: "right" | "wrong" | "not judged";
  label: string;
  reason: string;
  mistakes: Array<string>;
  source: string;
  marks: Array<boolean | null>;
  reasons: Array<string>;
  sources: Array<string>;
  sightings: Array<Sighting>;
  doubt: number | null;
  support: number | null;
  cutOff: boolean;
  wasLookedAt: boolean;
  mayBeChecked: boolean;
  changed: Array<Array<number>>;
  words: Array<string>;
  remarks: Array<string>;
  reward: number;
  draws: Array<RafDraw>;
};
export type RafView = {
  case: CaseView;
  rounds: Array<RafRound>;
  needsReference: boolean;
  search: StandInSearch | null;
};
export type RankRequest = {
  notes?: Record<string, Note>;
  run: string;
  filter?: WantedCases;
  page?: number;
  around?: string | null;
};
export type Ranking = {
  summary: Summary;
  breakdown: Summary;
  overview: Summary;
  isPickedByVerdict: boolean;
  chairProtocol: string;
  models: number;
  page: number;
  pageSize: number;
  rows: Array<Row>;
  nearby: Array<string>;
  firstNearby: number;
};
export type Readiness = {
  problem?: string;
  isWarmingUp: boolean;
  backbones: Array<Backbone>;
  jobs: Record<string, [number, number]>;
  words: Record<string, Array<string>>;
};
export type ReadinessRequest = {
  jobs?: Array<string>;
};
export type RecordView = {
  outcome: "right" | "wrong" | "not judged";
  label: string;
  reason: string;
  mistakes: Array<string>;
  source: string;
  marks: Array<boolean | null>;
  reasons: Array<string>;
  sources: Array<string>;
  sightings: Array<Sighting>;
  doubt: number | null;
  support: number | null;
  cutOff: boolean;
  wasLookedAt: boolean;
  mayBeChecked: boolean;
  name: string;
  title: string;
  description: string;
  accepts: Array<string>;
  caption: string;
  raw: string;
  words: Array<string>;
  probabilities: Array<number> | null;
  prior: Array<number> | null;
  rivals: Array<Array<[string, number]>>;
  choices: Array<[number, string]>;
  edits: Array<string>;
  remarks: Array<string>;
  looked: string;
  causes: Array<string>;
  flat: boolean;
  things: Array<Array<number>>;
  contentWords: Array<number>;
  mapMethod: string;
  described: Descriptions;
  grid?: [number, number];
  changed?: Array<Array<number>>;
  unchanged?: Array<Array<number>>;
  difference?: Array<Array<number>>;
  spatial?: Array<Array<number>>;
  matches?: Array<Array<number>>;
  attention?: Array<Array<number>>;
  clauses?: number;
  concepts?: Array<Array<Concept>>;
  detected?: Array<[string, number]>;
  pull?: Array<Array<number>>;
};
export type Report = {
  cases: Array<CaseView>;
  notes: Array<Note | null>;
  scales: Record<string, BrowserScale>;
  heading?: Heading;
};
export type Row = {
  outcome: "right" | "wrong" | "not judged";
  label: string;
  reason: string;
  mistakes: Array<string>;
  source: string;
  marks: Array<boolean | null>;
  reasons: Array<string>;
  sources: Array<string>;
  sightings: Array<Sighting>;
  doubt: number | null;
  support: number | null;
  cutOff: boolean;
  wasLookedAt: boolean;
  mayBeChecked: boolean;
  id: string;
  noteKey: string;
  words: Array<string>;
  shownWords: Array<number | null>;
  warnings: Array<string>;
  looked: string;
  causes: Array<string>;
  flat: boolean;
  reference: string | null;
  CIDEr: number | null;
  confidence: number | null;
  compared: ComparedCaption | null;
  thumbnails: Array<PictureView>;
  map: RowMap | null;
  boxes: Array<Array<TrueBox>>;
};
export type RowMap = {
  grid: [number, number];
  cells: Array<Array<number>>;
  word: string | null;
};
export type RunModel = {
  name: string;
  title: string;
};
export type RunNotes = {
  notes: Record<string, Note>;
};
export type RunPlan = {
  cases: Array<PlannedCase>;
  predictions: Array<string>;
  notices: Array<string>;
};
export type RunRequest = {
  notes?: Record<string, Note>;
  run: string;
};
export type SceneRequest = {
  seed?: number;
  kind?: string;
  thing?: number;
  turn?: number;
  tilt?: number;
};
export type Setup = {
  looking: LookingSetup;
  scales: Record<string, BrowserScale>;
  examples: Array<OfferedExample>;
  models: Array<OfferedModel>;
  runs: Array<string>;
  keptRuns: Array<[string, string]>;
  suited: Suited;
  asPrinted: Array<[string, string]>;
  noise: NoiseDefaults;
  isWarmingUp: boolean;
  public: boolean;
  limits: Limits;
};
export type Shading = {
  wordColours: Array<[number, string]>;
  legend: LegendEntry;
};
export type ShownCaption = {
  name: string;
  words: Array<string>;
  probabilities?: Array<number> | null;
  prior?: Array<number> | null;
  cutOff?: boolean;
};
export type Sighting = [number, number, [number, number, number, number]];
export type Slice = {
  cases: number;
  wrong: Estimate;
};
export type StandInSearch = {
  mistakes: number;
  tried: number;
  isPutRight: boolean;
  next: number;
};
export type StopRequest = {
  stopped: string;
};
export type Stopping = {
  wasUnderWay: boolean;
};
export type Stretch = {
  first: number;
  last: number;
  wrong: Estimate;
};
export type Subject = {
  uploads?: Array<string> | null;
  scene?: SceneRequest | null;
  run?: string | null;
  case?: string;
  example?: string;
  swapped?: boolean;
};
export type Suited = {
  photos: Array<string>;
  photoPairs: Array<string>;
  scenePairs: Array<string>;
};
export type Summary = {
  cases: number;
  of: number;
  "not run": number;
  errors: Array<string>;
  "not judged": number;
  wrong: Estimate;
  length: Estimate | null;
  "too long for CIDEr": boolean;
  positions: Array<Stretch>;
  habit: Habit | null;
  CIDEr: Estimate | null;
  pointing: Estimate | null;
  CHAIRs?: Estimate;
  CHAIRi?: Estimate;
  recall?: Estimate;
  support: Estimate | null;
  "looked at": number;
  hallucinated: Record<string, number>;
  slices: Record<string, Record<string, Slice>>;
  quarters: Record<string, Array<number>>;
  confusion: Record<string, Record<string, number>>;
  deletion: DeletionCurves | null;
  comparison?: Comparison;
};
export type Sweep = {
  points: Array<SweepPoint>;
};
export type SweepPoint = {
  turn: number;
  caption: string;
  mistake: string;
  mass: number;
};
export type SweepRequest = {
  scene: SceneRequest;
  model: string;
};
export type TableRequest = {
  notes?: Record<string, Note>;
  run: string;
  format: string;
  against?: string;
  names?: Record<string, string>;
};
export type TagEdit = {
  field: "tag";
  tag: string;
  present: boolean;
};
export type TextEdit = {
  field: "text";
  before: string;
  after: string;
};
export type Things = {
  things: Array<string>;
};
export type ThingsRequest = {
  seed: number;
};
export type TrueBox = {
  box: [number, number, number, number];
  label: string;
  colour?: string;
};
export type UploadRequest = {
  upload: string;
};
export type ValidationError = {
  loc: Array<string | number>;
  msg: string;
  type: string;
  input?: unknown;
  ctx?: Record<string, unknown>;
};
export type VerdictEdit = {
  field: "verdict";
  caption: string;
  verdict: "right" | "wrong" | "not judged" | null;
};
export type ViewDescription = {
  looks: string;
  layers: Array<Layer>;
  scale?: string;
  title?: string;
  word?: number;
  boxes?: Array<Array<TrueBox>>;
  dots?: Array<[number, number, string]>;
  threads?: Array<[number, number, string]>;
  labels?: Array<Array<Label>>;
  wordColours?: Array<[number, string]>;
  remark?: string;
};
export type WantedCases = {
  model?: string;
  against?: string;
  word?: string;
  facets?: Record<string, string>;
  sample?: number;
  seed?: number;
  drawnFrom?: Array<string> | null;
};
export type WhatIf = {
  grid?: [number, number] | null;
  base?: "own" | "true" | "empty";
  paint?: Record<string, number>;
  hidden?: Array<number>;
  concepts?: Record<string, number>;
  caption?: string | null;
  prefix?: string | null;
};
export type Actions = {
  setup: { request: Record<string, never>; reply: Setup };
  readiness: { request: ReadinessRequest; reply: Readiness };
  stop: { request: StopRequest; reply: Stopping };
  preview: { request: UploadRequest; reply: PictureView };
  pair_order: { request: PairOrderRequest; reply: PairOrder };
  own_pictures: { request: OwnPicturesRequest; reply: OwnPictures };
  explain: { request: CaseRequest; reply: Explained };
  noise: { request: CaseRequest; reply: NoiseReply };
  deletion_test: { request: CaseRequest; reply: MapTest };
  named_maps: { request: NamedMapsRequest; reply: NamedMaps };
  figure: { request: FigureRequest; reply: Download };
  check: { request: CheckRequest; reply: Checked };
  pair_steps: { request: CaseRequest; reply: PairStepsView };
  photo_steps: { request: CaseRequest; reply: PhotoStepsView };
  raf_rounds: { request: RafRequest; reply: RafView };
  things: { request: ThingsRequest; reply: Things };
  sweep: { request: SweepRequest; reply: Sweep };
  open_run: { request: RunRequest; reply: OpenedRun };
  rank: { request: RankRequest; reply: Ranking };
  findings: { request: FindingsRequest; reply: Findings };
  export_table: { request: TableRequest; reply: Download };
  open_case: { request: CaseRequest; reply: CaseView };
  export_run: { request: ExportRequest; reply: Download };
  note_key: { request: NoteKeyRequest; reply: NoteKey };
  read_notes: { request: RunRequest; reply: RunNotes };
  edit_notes: { request: EditNotesRequest; reply: unknown };
  import_notes: { request: ImportNotesRequest; reply: ImportedNotes };
  plan_run: { request: PlanRequest; reply: RunPlan };
  upload_run: { request: NewRunRequest; reply: NewRun };
  add_predictions: { request: PredictionsRequest; reply: NewRun };
  judge_again: { request: RunRequest; reply: NewRun };
  delete_run: { request: RunRequest; reply: unknown };
};
