//! How many waves fit on a SIMD.

const WAVE_SLOTS: u32 = 16;
const LDS_GRANULE: u32 = 1024;
const LDS_PER_SIMD: u32 = 32 << 10;
/// Three vertices of four dwords.
const LDS_PER_FRAGMENT_INPUT: u32 = 48;

/// What besides its registers limits a shader's waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub stage: LaunchStage,
    pub wave_size: u32,
    /// In lanes. A fragment shader's is one full wave.
    pub workgroup_size: u32,
    pub lds_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchStage {
    Compute,
    Hull,
    Ngg,
    Fragment { inputs: u32 },
}

impl Launch {
    /// The `VGPRs` statistic, for code that uses this many.
    pub fn allocated_vgprs(&self, vgprs: u32) -> u32 {
        vgprs.max(1).next_multiple_of(512 / self.wave_size)
    }

    pub(super) fn waves_per_workgroup(&self) -> u32 {
        self.workgroup_size.max(1).div_ceil(self.wave_size)
    }

    fn waves_by_registers(&self, vgprs: u32) -> u32 {
        WAVE_SLOTS.min(32768 / self.wave_size / self.allocated_vgprs(vgprs))
    }

    fn input_bytes(&self) -> u32 {
        match self.stage {
            LaunchStage::Fragment { inputs } => inputs * LDS_PER_FRAGMENT_INPUT,
            _ => 0,
        }
    }

    /// The `MaxWaves` statistic, which counts a wave of 64 lanes as two.
    pub fn max_waves(&self, vgprs: u32) -> u32 {
        let lds = (self.lds_bytes + self.input_bytes()).next_multiple_of(LDS_GRANULE);
        let lds_per_wave = match self.stage {
            LaunchStage::Fragment { .. } => lds,
            LaunchStage::Compute => lds / self.waves_per_workgroup(),
            LaunchStage::Hull | LaunchStage::Ngg => 0,
        };
        let by_lds = LDS_PER_SIMD.div_ceil(lds_per_wave.max(1));
        self.waves_by_registers(vgprs).min(by_lds) * self.wave_size / 32
    }

    /// The waves that the cycle model has on a SIMD to hide latency: whole workgroups only.
    pub fn resident_waves(&self, vgprs: u32) -> u32 {
        let simds =
            if matches!(self.stage, LaunchStage::Compute | LaunchStage::Hull) { 4 } else { 2 };
        let waves = self.waves_per_workgroup();
        let lds = self.lds_bytes.next_multiple_of(LDS_GRANULE)
            + self.input_bytes().next_multiple_of(LDS_GRANULE);
        let mut groups =
            (self.waves_by_registers(vgprs) * simds / waves).min(simds * LDS_PER_SIMD / lds.max(1));
        if waves > 1 {
            groups = groups.min(8 * simds);
        }
        (groups * waves).div_ceil(simds).max(1)
    }
}
